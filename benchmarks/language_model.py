"""What each way of asking a language model gains on doubtful dev records, and what it costs.

It uses the model of whole.py, and the server and model in the SCHLAGWERK_LLM_ variables. The
replies are cached, so a run that was stopped goes on where it was.
"""

import json

from common import COMMAND, parser, read, write
from whole import whole_bench

DOUBTFUL = 300
VARIANTS = {
    "yes-no": (["yes_no"], 0),
    "yes-no-examples": (["yes_no"], 3),
    "terms-examples": (["terms"], 3),
    "choice-examples": (["terms", "gaps", "headings"], 3),
}
"""The questions, and how many examples are shown."""


def main(arguments):
    bench = whole_bench(arguments, "language-model").copy_whole_model()
    records = read(bench.dev, stop=arguments.first)
    source = write(bench.folder / "sample.jsonl", records)
    for name in arguments.variant or VARIANTS:
        questions, examples = VARIANTS[name]
        print(f"\n{name}", flush=True)
        bench.run(
            [COMMAND, "train", "--only-llm", source, "--llm-sample", DOUBTFUL],
            memory=False,
            SCHLAGWERK_LLM="doubtful",
            SCHLAGWERK_LLM_QUESTIONS=json.dumps(questions),
            SCHLAGWERK_LLM_EXAMPLES=str(examples),
            SCHLAGWERK_LLM_ABSTRACT_BYTES="200",
        )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--variant", action="append", choices=VARIANTS, help="default: all")
    options.add_argument("--first", type=int, default=500, help="dev records to choose among")
    main(options.parse_args())
