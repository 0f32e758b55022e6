"""The workloads with a trained model, whose replies end where it ends them."""

from functools import partial

from mmverify_utils import Run, Verifier
from mmverify_utils.method.solving import reference_examples, sample
from mmverify_utils.models.host import Machine
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Training
from mmverify_utils.models.store import Store
from mmverify_utils.problems.drawn.sets import draw_problems
from mmverify_utils.problems.sources import Source, read_source
from mmverify_utils.problems.tabmwp.working import shortened
from tests import llama_server
from tests.benchmarks import ours, peers
from tests.benchmarks.ours import Size

TAUGHT = 150  # TabMWP problems that the solver is trained on
BATCH = 4  # problems in one call of `generate`, which runs every row until the longest has ended


def merged(network, adapter, precisions):
    """The peers are fastest with the adapter merged in. Gives that model, and writes it for llama-server."""
    model = network.adapted(adapter)
    for layer in model.modules():
        if hasattr(layer, "base_layer"):  # a twin shares its weights with our side
            layer.base_layer.weight = type(layer.weight)(layer.weight.clone(), requires_grad=False)
    model, folder = model.merge_and_unload(), llama_server.TOOLS / adapter.name
    for precision in precisions:
        if not (target := llama_server.weights(precision, adapter.name)[0]).exists():
            model.save_pretrained(folder)
            llama_server.convert(target, "--outtype", precision, merged=folder)
    return model


def tabmwp(race, local):
    """Sample TabMWP's dev problems, from a solver that was trained on others. It is trained once, and kept."""
    network, folder, size = local.network, llama_server.TOOLS / "tabmwp", Size(12, 192, 8)
    problems = read_source(Source(name="tabmwp", config="dev1k"), 0)
    student = Model(network.spec, Machine(folder, network.hardware, {}, 0), Store(folder))
    adapter = student.train(reference_examples([*map(shortened, problems[:TAUGHT])]), Training()).weights()
    model, unseen = merged(network, adapter, race.precisions), iter(problems[TAUGHT:])
    with race.servers("tabmwp", size, 512, adapter.name) as servers:
        backends = {"ours": local} | {name: peers.LlamaServer(*at, natural=True) for name, at in servers.items()}
        sides = {
            name: partial(ours.run, "sample", each, network.spec, size, adapter=adapter)
            for name, each in backends.items()
        }
        sides["transformers.generate"] = lambda some: sum(
            peers.generate(network, size, some[i : i + BATCH], model) for i in range(0, len(some), BATCH)
        )
        warm = [next(unseen)]
        for side in sides.values():
            side(warm)
        yield from race("tabmwp", size, sides, lambda _: [next(unseen) for _ in range(size.problems)], slack=0.2)


def check(race, local):
    """`Verifier.check` on 8 of the solver's solutions. A round is four calls, each with a new picture."""
    settings, size = {"hardware.dtype": local.network.hardware.dtype}, Size(1, 160, 8)
    run, mine = Run.of(None, settings), Verifier.load(settings=settings)
    adapter = mine.model.weights()
    merged(local.network, adapter, race.precisions)

    def solved(seed, count=4):
        problems = draw_problems("dev", count, seed, run.settings.data.families, kinds=run.settings.data.kinds)
        return sample(run.load("base").live(), problems, size.samples, run.settings.solving)

    def checked(verifier, cases):
        asked = [(c.problem.picture.open(), c.problem.question, [s.text for s in c.solutions]) for c in cases]
        return sum(len(verifier.check(*one)) for one in asked)

    with race.servers("check", size, 1024, adapter.name) as servers:
        verifiers = {"ours": mine}
        for name, (url, slots) in servers.items():
            endpoint = {"url": url, "server": "llama-server", "concurrency": slots}
            verifiers[name] = Verifier(mine.source, Verifier.load(llama_server.MODEL, endpoint=endpoint).model)
        sides, warm = {name: partial(checked, each) for name, each in verifiers.items()}, solved(0, 1)
        for side in sides.values():
            side(warm)
        yield from race("check", "4 calls", sides, solved)
