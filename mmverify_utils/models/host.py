"""Where calls are really made. One local model is loaded at a time, and only when it is first needed."""

import gc
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mmverify_utils.models.calls import Backend
from mmverify_utils.models.model import Adapter, Job
from mmverify_utils.models.spec import Endpoint, Hardware, ModelSpec

if TYPE_CHECKING:
    from mmverify_utils.models.local.backend import Local

# Shared by every host, so that running a notebook's set-up cell again does not load a second copy.
_loaded: dict[tuple[ModelSpec, Hardware], "Local"] = {}


def unload() -> None:
    from mmverify_utils.models.local.kernels import free_memory

    _loaded.clear()
    gc.collect()  # a model refers to itself
    free_memory()


class Machine:
    def __init__(
        self, folder: Path, hardware: Hardware, endpoints: Mapping[str, Endpoint], spending_cap: float
    ) -> None:
        self.folder, self.hardware, self.endpoints, self.spending_cap = folder, hardware, endpoints, spending_cap
        if hardware.device in ("cuda", "mps"):
            from mmverify_utils.models.local.devices import choose

            choose(hardware)  # a missing GPU stops the run now, before any download or paid call

    def local(self, spec: ModelSpec) -> "Local":
        if (spec, self.hardware) not in _loaded:
            from mmverify_utils.models.local.backend import Local

            if _loaded:
                unload()
            _loaded[spec, self.hardware] = Local(spec, self.hardware)
        return _loaded[spec, self.hardware]

    @property
    def spent(self) -> float:
        """US dollars. Only a run with endpoints can have paid, so no other needs their client imported."""
        if not self.endpoints:
            return 0.0
        from mmverify_utils.models.served import Budget

        return Budget(self.folder, self.spending_cap).spent

    def backend(self, spec: ModelSpec) -> Backend:
        if not spec.endpoint:
            return self.local(spec)
        from mmverify_utils.models.served import Budget, Served

        return Served(spec, self.endpoints[spec.endpoint], Budget(self.folder, self.spending_cap))

    def train(self, job: Job, adapters: Path) -> Adapter:
        if self.hardware.processes > 1 or self.hardware.accelerate_config:
            from mmverify_utils.models.local.launch import launch

            unload()
            adapter: Adapter | None = launch(job, self.hardware, adapters)
        else:
            from mmverify_utils.models.local.kernels import free_memory
            from mmverify_utils.models.local.training import train

            adapter = train(self.local(job.spec), job, adapters)
            free_memory()
        assert adapter, "a lone process is the first"
        shutil.rmtree(job.folder)
        return adapter
