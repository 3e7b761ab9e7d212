"""What Claude Code has used: estimated request by request, and settled by each result."""

from attrs import evolve

from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Usage

_CONTEXT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class UsageTracker:
    def __init__(self, *, at_anthropic: bool) -> None:
        # None until the next reply, at the start and after a compaction.
        self.context_used: int | None = None
        # Models whose window and prices the CLI only guesses.
        self.unknown_models: set[str] = set()
        # In dollars, up to the last result. It adds up across resumes.
        self.session_cost = 0.0
        # Another server has its own prices, also for Anthropic's models.
        self._at_anthropic = at_anthropic
        self.begin(Usage())

    @property
    def has_list_prices(self) -> bool:
        return self._at_anthropic and not self.unknown_models

    def begin(self, settled: Usage) -> None:
        self._settled = settled
        # Since the last result: each request by its message's id, and the CLI's price for them.
        self._requests: dict[str, Usage] = {}
        self._price: float | None = None

    def count(self, message_id: str, usage: Json, turn: TurnState) -> None:
        """Add a part of a request's figures. OpenRouter gives them only with the last part."""
        known = self._requests.get(message_id, Usage())
        stated = usage.get("cost") if not self._at_anthropic else None
        self._requests[message_id] = Usage(
            max(_input_tokens(usage), known.input_tokens),
            max(usage.get("output_tokens") or 0, known.output_tokens),
            stated if isinstance(stated, int | float) else known.cost,
        )
        self._report(turn)

    def measure(self, usage: Json) -> None:
        if used := _input_tokens(usage):
            self.context_used = used + (usage.get("output_tokens") or 0)

    def price(self, session_cost: float, turn: TurnState) -> None:
        if self._requests:
            self._price = max(session_cost - self.session_cost, 0)
            self._report(turn)

    def settle(self, result: Json, turn: TurnState) -> None:
        # A result's `usage` leaves out subagents and compaction.
        total = sum((Usage(cost=each.cost) for each in self._requests.values()), self._settled)
        for model, used in (result.get("model_usage_since_last_result") or {}).items():
            if used.get("costBasis") == "unknown":
                self.unknown_models.add(model)
            priced = self._at_anthropic and model not in self.unknown_models
            cost = used["costUSD"] if priced else None
            total += Usage(sum(used[key] for key in _INPUT), used["outputTokens"], cost)
        estimate = sum(self._requests.values(), self._settled)
        if result.get("terminal_reason") == "aborted_streaming" and total.tokens < estimate.tokens:
            total = evolve(estimate, cost=total.cost)  # A request that is cut short is billed too.
        self.session_cost = result.get("total_cost_usd") or self.session_cost
        self.begin(total)
        self._report(turn)

    def _report(self, turn: TurnState) -> None:
        turn.spend(sum(self._requests.values(), self._settled + Usage(cost=self._price)))


def _input_tokens(usage: Json) -> int:
    return sum(usage.get(key) or 0 for key in _CONTEXT)
