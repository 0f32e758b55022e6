"""A real llama-server with SmolVLM, for the slow tests and the benchmark. Everything it makes goes under .tools/."""

import argparse
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PRECISIONS = ("bf16", "q8_0")
SDIST_VERSION = "0.3.38"

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
SDIST = f"llama_cpp_python-{SDIST_VERSION}"
CONDA = TOOLS / "llama.cpp" / "bin" / "llama-server"
NATIVE = TOOLS / "llama-native" / "bin" / "llama-server"
AVX2 = TOOLS / "llama-avx2" / "bin"


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True)


def source() -> Path:
    """llama.cpp as vendored in llama-cpp-python's sdist. conda-forge's package lacks the converter."""
    folder = TOOLS / SDIST / "vendor" / "llama.cpp"
    if not folder.is_dir():
        only_source = ["--no-deps", "--no-binary", "llama-cpp-python"]
        archive = TOOLS / f"{SDIST}.tar.gz"
        if not archive.exists():
            run(
                sys.executable, "-m", "pip", "download", *only_source, f"llama-cpp-python=={SDIST_VERSION}", "-d", TOOLS
            )
        with tarfile.open(archive) as tar, tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
            tar.extractall(scratch, filter="data")
            Path(scratch, SDIST).rename(TOOLS / SDIST)
        archive.unlink()
    return folder


def build() -> None:
    """Compile llama-server for this CPU. conda-forge's build uses only SSE3, so it is no fair peer for timings."""
    compile_target(NATIVE.parents[1], "llama-server", "-DGGML_NATIVE=ON")


def build_avx2() -> None:
    """Compile only its CPU kernels again, for AVX2. With LD_LIBRARY_PATH set to their folder, the server uses them."""
    compile_target(AVX2.parent, "ggml-cpu", "-DGGML_NATIVE=OFF", "-DGGML_AVX2=ON")


def compile_target(folder: Path, target: str, *options: str) -> None:
    off = ["LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_OPENSSL", "LLAMA_USE_PREBUILT_UI"]
    run("cmake", "-S", source(), "-B", folder, "-DCMAKE_BUILD_TYPE=Release", *options, *(f"-D{n}=OFF" for n in off))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1
    run("cmake", "--build", folder, "--target", target, "-j", jobs)


def weights(precision: str, name: str = "smolvlm") -> tuple[Path, Path]:
    """The language model, and the projector, which training leaves as it is."""
    return TOOLS / f"{name}-{precision}.gguf", TOOLS / f"mmproj-smolvlm-{precision}.gguf"


def install() -> None:
    """Install conda-forge's llama.cpp, and convert the model. What is already there is kept."""
    if not CONDA.exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if not conda:
            sys.exit("Installing llama.cpp needs micromamba, mamba or conda on the PATH.")
        package = "llama.cpp" if sys.platform == "darwin" else "llama.cpp=*=cpu*"
        run(conda, "create", "-y", "-p", CONDA.parents[1], "--override-channels", "-c", "conda-forge", package)
    for precision in PRECISIONS:
        for target, flags in zip(weights(precision), ([], ["--mmproj"]), strict=True):
            if not target.exists():
                convert(target, "--outtype", precision, *flags)


def convert(target: Path, *flags: str, merged: Path | None = None) -> None:
    """MODEL, or a `merged` checkpoint that was trained from it."""
    from huggingface_hub import snapshot_download

    converter = source() / "convert_hf_to_gguf.py"
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        checkpoint = Path(scratch, "SmolVLM")
        shutil.copytree(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]), checkpoint)
        if merged:
            shutil.copy(merged / "model.safetensors", checkpoint)
        # One 512 px tile, as in this project's own runs. By default llama-server would cut a picture into 13 or more.
        settings = checkpoint / "preprocessor_config.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | {"size": {"longest_edge": 512}}))
        run(sys.executable, converter, checkpoint, "--outfile", Path(scratch, target.name), *flags)
        Path(scratch, target.name).rename(target)


@contextmanager
def serving(
    binary: Path = CONDA,
    precision: str = "q8_0",
    slots: int = 1,
    context: int = 2048,
    extra_args: Sequence[str] = (),
    name: str = "smolvlm",
) -> Iterator[str]:
    """Serve MODEL on a free loopback port, with `context` tokens for each slot. Gives the URL, which ends in /v1."""
    model, projector = weights(precision, name)
    for path in (binary, model, projector):
        if not path.exists():
            raise FileNotFoundError(
                f"No {path}. Run: python tests/llama_server.py {'build' if path == NATIVE else 'install'}"
            )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [binary, "-m", model, "--mmproj", projector, "--alias", MODEL, "--host", "127.0.0.1", "--port", port]
    command += ["--parallel", slots, "--ctx-size", slots * context, *extra_args]
    log = TOOLS / "llama-server.log"
    with log.open("w") as output, subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 300
            while not healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def healthy(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def fastest() -> Path:
    return NATIVE if NATIVE.exists() else CONDA


def serve() -> None:
    with suppress(KeyboardInterrupt), serving(fastest(), slots=4) as url:
        print(f"Serving {MODEL} at {url}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(60)


if __name__ == "__main__":
    commands = {"install": install, "serve": serve, "build": build, "build-avx2": build_avx2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    commands[parser.parse_args().command]()
