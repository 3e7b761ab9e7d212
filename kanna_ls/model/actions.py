"""The buttons that cards and pop-ups offer. The server registers a command for each."""

from kanna_ls.model.chat import Action
from kanna_ls.model.turn import Answers

SHOW_CHAT = "kanna.chat.show"
SEND = "kanna.chat.send"
ANSWER = "kanna.chat.answer"
CANCEL = "kanna.chat.cancel"
PAUSE = "kanna.job.pause"
RESUME = "kanna.job.resume"
REMOVE = "kanna.job.remove"
RUN = "kanna.job.run"
SHOW_RUNS = "kanna.job.showRuns"
CONTINUE_RUN = "kanna.run.continue"
FIX_FINDING = "kanna.finding.fix"
DISMISS_FINDINGS = "kanna.finding.dismiss"
SHOW_INBOX = "kanna.inbox.show"
DISMISS = "kanna.inbox.dismiss"
SEND_BLOCK = "kanna.file.send"
CHOOSE = "kanna.file.choose"
CONFIGURE = "kanna.file.configure"
EDIT_FILE = "kanna.file.edit"

_JOB_TITLES = {
    PAUSE: "Pause",
    RESUME: "Resume",
    REMOVE: "Remove",
    RUN: "Run now",
    SHOW_RUNS: "Show runs",
}


def on_job(command: str, job_id: str) -> Action:
    return Action(_JOB_TITLES[command], command, {"jobId": job_id})


def show_chat(chat_id: str) -> Action:
    return Action("Open chat", SHOW_CHAT, {"chatId": chat_id})


def send(title: str, chat_id: str, text: str) -> Action:
    return Action(title, SEND, {"chatId": chat_id, "text": text})


def use_fix(chat_id: str, line: str, card_id: str) -> Action:
    # With the card's id as the message's, a double click arms one job.
    return Action("Use the fix", SEND, {"chatId": chat_id, "text": line, "messageId": card_id})


def answer(title: str, chat_id: str, entry_id: str, answers: Answers) -> Action:
    return Action(title, ANSWER, {"chatId": chat_id, "entryId": entry_id, "answers": answers})


def cancel(title: str, chat_id: str, message_id: str) -> Action:
    return Action(title, CANCEL, {"chatId": chat_id, "entryId": message_id})


def continue_run(run_id: str) -> Action:
    return Action("Continue in a new chat", CONTINUE_RUN, {"runId": run_id})


def show_inbox() -> Action:
    return Action("Open the inbox", SHOW_INBOX, {})


def dismiss(item_id: str) -> Action:
    return Action("Dismiss", DISMISS, {"itemId": item_id})
