"""The workloads, and our side of each."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from mmverify_utils.beyond.teachers import Teacher
from mmverify_utils.method import prompts
from mmverify_utils.method.cases import Case, graded
from mmverify_utils.method.curation import verifier_examples
from mmverify_utils.method.options import Checking, Search, Writing
from mmverify_utils.method.search import search
from mmverify_utils.method.solving import sample
from mmverify_utils.models.calls import Request, Sampling
from mmverify_utils.models.host import Machine
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Hardware, ModelSpec, Training
from mmverify_utils.models.store import Store
from mmverify_utils.problems.drawn.sets import draw_problems

TEMPERATURE = 0.7
STEP = 10  # tokens in a search step
TRAINING = Training(batch=1)
RULES = Teacher(ModelSpec(name="rules"))


@dataclass(frozen=True)
class Size:
    problems: int
    tokens: int
    samples: int = 12

    def __str__(self):
        return f"{self.problems}x{self.samples}x{self.tokens}"

    def draw(self, seed):
        """A new seed gives new pictures, so no side has them cached."""
        return draw_problems("dev", self.problems, seed, ["table", "bars", "geometry", "scene"])


class Fixed:
    """A host that counts tokens, and ends a search step after STEP of them, wherever the newlines fall."""

    def __init__(self, backend, adapter):
        self.inner, self.adapter, self.tokens = backend, adapter, 0

    def backend(self, spec):
        return self

    def generate(self, requests, _):
        steps = requests[0].sampling.one_line
        if steps:
            requests = [replace(r, sampling=replace(r.sampling, one_line=False, max_tokens=STEP)) for r in requests]
        for batch in self.inner.generate(requests, self.adapter):
            self.tokens += sum(reply.tokens for _, reply in batch)
            # Numbered, so that equal steps are not merged and every tree has the same shape.
            yield [
                (i, replace(r, text=f"{requests[i].index}. {r.text.strip()}\n", finish="line") if steps else r)
                for i, r in batch
            ]


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def run(workload, backend, spec, size, problems, adapter=None):
    """Run a workload through the store and a backend, and return the tokens generated."""
    with tempfile.TemporaryDirectory() as folder:
        model = Model(spec, Fixed(backend, adapter), Store(Path(folder)))
        writing = Writing(temperature=TEMPERATURE, max_tokens=size.tokens)
        if workload == "search":
            search(model, problems, Search(children=3, rollouts=2, iterations=2), writing)
            return model.host.tokens
        solved = cases(size, problems) if workload == "verify" else sample(model, problems, size.samples, writing)
        if workload in ("verify", "both"):
            sampling = Sampling(max_tokens=size.tokens, verdict=True)
            # Numbered, so that each side has as many to verify, even if two of its samples are the same.
            numbered = [(c.problem, f"{s.text} ({n})") for c in solved for n, s in enumerate(c.solutions)]
            model.generate([Request(prompts.check(p, text), p.picture, sampling) for p, text in numbered])
        return model.host.tokens


def cases(size, problems):
    """Distinct solutions that part ways after their first line, which is about where a solver's do."""
    found = []
    for problem in problems:
        lines = max(1, size.tokens // 40)
        texts = [
            "\n".join(
                [problem.steps[0], *[f"{11 + 7 * i} + 12 = {23 + 7 * i}"] * lines, f"The answer is {23 + 7 * i}."]
            )
            for i in range(size.samples)
        ]
        found.append(Case(problem, tuple(graded(problem, text) for text in texts)))
    return found


def examples(size, problems):
    """The rule-based teacher's verifications, each about `size.tokens` long."""
    made = verifier_examples([RULES.check(case, Checking(), {}) for case in cases(size, problems)])
    return [replace(e, turns=(*e.turns[:-1], "\n".join([e.turns[-1]] * (size.tokens // 40)))) for e in made]


def train(spec, size, problems, hardware=None):
    with tempfile.TemporaryDirectory() as folder:
        model = Model(spec, Machine(Path(folder), hardware or Hardware(), {}, 0), Store(Path(folder)))
        return model.train(examples(size, problems), TRAINING).adapter.examples
