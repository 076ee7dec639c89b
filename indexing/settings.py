"""The settings that decide a record's result. A job keeps those it was started with."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from indexing.remote.choices import parse_choice

Share = Annotated[float, Field(ge=0, le=1)]
Iterations = Annotated[int, Field(ge=1, le=10)]
ModelName = Annotated[str, Field(min_length=1)]

LLM_PATIENCE = 200
"""Seconds for one question with all its attempts. A task's time limit must lie above it."""


def _checked(choice: str) -> str:
    parse_choice(choice)
    return choice


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    profile: Literal["catalogue", "spec"] = "catalogue"
    enable_agentic_mode: bool = True
    enable_classification: bool = True
    enable_adaptive_strategy: bool = True
    enable_text_type_detection: bool = True

    search_agent_max_iterations: Iterations = 3
    keyword_agent_max_iterations: Iterations = 3
    classification_agent_max_iterations: Iterations = 2
    validation_max_retries: Annotated[int, Field(ge=0, le=2)] = 2

    min_search_coverage: Share = 0.5
    min_keyword_relevance: Share = 0.7
    min_overall_quality: Share = 0.7
    target_precision: Annotated[float, Field(ge=0.5, le=0.99)] = 0.8

    use_existing: bool = False
    review_named_entities: bool = True
    blocked_headings: tuple[str, ...] = ()
    blocked_entity_types: tuple[str, ...] = ()

    sources: tuple[Annotated[str, AfterValidator(_checked)], ...] = ()
    ask_sources: Literal["doubtful", "always"] = "doubtful"

    llm: Literal["off", "doubtful", "always"] = "off"
    llm_provider: Literal["ollama", "openai"] = "ollama"
    llm_url: str = ""
    llm_model: ModelName | None = None
    scientific_model: ModelName = "cogito:32b"
    fiction_model: ModelName = "cogito:14b"
    general_model: ModelName = "cogito:14b"
    strong_model: ModelName = "cogito:32b"
    llm_think: Literal["low", "medium", "high"] | bool = False
    llm_token_budget: Annotated[int, Field(ge=0)] = 10_000_000
    llm_record_tokens: Annotated[int, Field(ge=0)] = 2000
    llm_abstract_bytes: Annotated[int, Field(ge=0, le=20_000)] = 600
    llm_context: Annotated[int, Field(ge=2048, le=262_144)] = 4096
    llm_timeout: Annotated[float, Field(gt=0, le=LLM_PATIENCE)] = 90


class AgenticConfig(Options):
    prompts: tuple[tuple[str, str], ...] = ()
    """Their names and texts, so that an edit does not change a running job."""

    @property
    def llm_models(self) -> list[str]:
        by_type = (self.scientific_model, self.fiction_model, self.general_model)
        return [self.llm_model] if self.llm_model else sorted({*by_type, self.strong_model})

    @property
    def source_names(self) -> list[str]:
        return list(dict(map(parse_choice, self.sources)))

    @property
    def searches_again(self) -> bool:
        """Whether a doubtful record gets a second round."""
        has_retries = self.search_agent_max_iterations > 1 and self.validation_max_retries > 0
        return self.enable_agentic_mode and has_retries
