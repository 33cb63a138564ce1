"""The client's own agents, which work beside the conversation. Any other is the user's."""

from buddyledger.sdk import Purpose

_BACKGROUND = (
    *("terminalTitleGenerator", "summaryGenerator", "promptSuggestion", "promptHookEvaluator"),
    *("contentAnalyzer", "insightsAnalyzer", "memorySelector", "agentInstructions"),
    *("autoModeClassifier", "securityReviewer", "viewImageDescriber"),
)
PURPOSES: dict[str | None, Purpose] = {
    "compact": "compaction",
    "contextSummary": "compaction",
    **dict.fromkeys(_BACKGROUND, "background"),
}
