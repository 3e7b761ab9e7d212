"""The keys, on top of prompt_toolkit's own for editing."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from kanna_ls.clients.chat.controls import Controls


def bindings(controls: Controls, leave: Callable[[], None]) -> KeyBindings:
    keys = KeyBindings()

    def bind(
        sequence: str, act: Callable[[], None], when: Callable[[], bool] = lambda: True
    ) -> None:
        keys.add(*sequence.split(), filter=Condition(when))(lambda event: act())

    def new_line() -> None:
        controls.draft.insert_text("\n")

    def interrupt() -> None:
        if controls.interrupt():
            leave()

    def tick() -> None:
        if asking := controls.choosing:
            controls.press(asking.selected)

    def can_tick() -> bool:
        return bool((asking := controls.choosing) and asking.item.multi_select)

    def numbers_choose() -> bool:
        # An answer in the user's own words may start with a digit, so there Enter must follow.
        asking = controls.choosing
        if controls.menu:
            return not controls.menu.typed
        return bool(asking and not asking.item.free_text)

    bind("enter", controls.enter)
    bind("escape enter", new_line)
    bind("c-j", new_line)
    bind("tab", controls.tab)
    bind("s-tab", controls.next_permissions)
    for key in ("up", "c-p"):
        bind(key, lambda: controls.move(-1))
    for key in ("down", "c-n"):
        bind(key, lambda: controls.move(1))
    bind("space", tick, can_tick)
    bind("c-o", controls.toggle_buttons)
    bind("c-s", controls.steer)
    bind("c-v", controls.paste_image)
    bind("c-g", controls.toggle_chat_menu)
    bind("c-t", controls.toggle_folded)
    bind("escape", controls.escape)
    bind("c-c", interrupt)
    bind("<sigint>", interrupt)
    bind("c-d", leave, lambda: not controls.draft.text)

    def choose(event: KeyPressEvent) -> None:
        controls.press(int(event.data) - 1)

    for digit in "123456789":
        keys.add(digit, filter=Condition(numbers_choose))(choose)
    keys.add("<bracketed-paste>")(lambda event: controls.paste(event.data))
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys
