from kiro.arguments import DEFAULT_INSTRUCTIONS
from kiro.rules.specs import MonitorSpec, Target

SPEC = MonitorSpec(
    target=Target("github", "github.com", "acme/widgets", 1, "https://github.com/acme/widgets/pull/1"),
    objective="review_ready",
    interval_secs=None,
    max_runtime_secs=14_400,
    max_agent_turns=8,
    max_tokens=250_000,
    max_provider_errors=3,
    wake_instructions=DEFAULT_INSTRUCTIONS,
    ignore_checks=(),
)
