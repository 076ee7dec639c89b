"""The settings that decide a record's result. A job keeps those it was started with."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]
Iterations = Annotated[int, Field(ge=1, le=10)]


class AgenticConfig(BaseModel):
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

    blocked_headings: tuple[str, ...] = ()
    blocked_entity_types: tuple[str, ...] = ()

    scientific_model: str = "cogito:32b"
    fiction_model: str = "cogito:14b"
    general_model: str = "cogito:14b"

    @property
    def searches_again(self) -> bool:
        """Whether a doubtful record gets a second round."""
        has_retries = self.search_agent_max_iterations > 1 and self.validation_max_retries > 0
        return self.enable_agentic_mode and has_retries
