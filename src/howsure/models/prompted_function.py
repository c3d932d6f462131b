"""A Python function that is given a prompt, as a language model is."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.language import Decoding, LanguageModel, Request, until_stop
from howsure.core.model import Batch, Failure, Output
from howsure.core.values import as_text, is_structured
from howsure.models.functions import FunctionModel, supplied_by


@dataclass
class PromptedFunction(LanguageModel):
    """From a prompt's text, or its `messages`, to a reply."""

    function: FunctionModel
    converses: bool = False

    def __post_init__(self) -> None:
        self.name = self.function.name
        self._wanted = self.function.wanted(1, converses=self.converses)
        if "row" in self._wanted.names:
            raise HowsureError(
                f"{self.name} takes the item's row, and so writes its own prompt; leave out "
                "--prompt, or have it take messages"
            )

    def identity(self) -> dict[str, Any]:
        return self.function.identity()

    def fingerprint(self) -> str | None:
        return self.function.fingerprint()

    def lending_scope(self) -> str | None:
        return self.function.lending_scope()

    def takes_tools(self) -> bool:
        return "tools" in self._wanted.names

    def takes_schema(self) -> bool:
        return "schema" in self._wanted.names

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        prompts = [request.as_text() for request in requests]
        calls = [
            self._wanted.call([prompt], supplied_by(request), converses=self.converses)
            for prompt, request in zip(prompts, requests, strict=True)
        ]

        def reply(place: int, output: Output | Failure) -> Output | Failure:
            if isinstance(output, Failure) or output["prediction"] is None:
                return output
            if not (isinstance(value := output["prediction"], dict) and self.converses):
                text = as_text(value) if is_structured(value) else str(value)
                value = until_stop(text, decoding.stop)[0]
            return {**output, "prediction": value, "prompt": prompts[place]}

        for batch in self.function.call_on(calls):
            yield [(place, reply(place, output)) for place, output in batch]

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        return self.generate(requests, Decoding(max_tokens=1))
