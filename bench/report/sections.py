"""What is measured: the commands of each section. Every one prints a JSON object for each row."""

from dataclasses import dataclass, field

from .results import Row


@dataclass(frozen=True)
class Command:
    line: str  # Run from the checkout's root, once machine.py has filled in the braces.
    labels: Row = field(default_factory=dict)  # Added to its rows, which do not say these.


@dataclass(frozen=True)
class Section:
    commands: list[Command]
    needs: tuple[str, ...]  # The fields without which a row is no measurement.
    pytorch: bool = False
    whole_process: bool = False  # Whether its rows also get the command's time.


def bench(arguments: str, **labels: str) -> Command:
    return Command(f"{{bin}}/matmill bench {arguments} --json", labels)


def streaming(jobs: str) -> Command:
    return Command(f"{{bin}}/matmill-streaming {jobs}")


def script(arguments: str) -> Command:
    return Command(f"{{python}} bench/{arguments} --json")


def multiply(flags: str) -> Command:
    job = "random:100000x100000 random:100000x100000 --device 0 --gpu-memory 3GB"
    return Command(f"{{bin}}/matmill multiply {job} --quiet --json {flags}", {"flags": flags})


def ladder(element: str, kernels: str) -> Command:
    return bench(f"4096 4096 4096 --type {element} --kernel {kernels} --rounds 1")


RATES = ("tflops", "cublas_tflops", "ratio")
JOBS = ("job", "seconds")

SECTIONS = {
    "suite": Section([bench("--suite bench/shapes.csv --rounds 2")], RATES),
    "sizes": Section([bench("--suite bench/sizes.csv --rounds 1")], RATES),
    # The suite has the same products at the other precisions.
    "errors": Section(
        [bench("8192 8192 8192 --type f32,f64 --precision strict --rounds 2", precision="strict")],
        (*RATES, "error", "cublas_error"),
    ),
    "ladder": Section(
        [
            ladder("f32", "naive,tiled,fma-64x64,fma-128x256,split-128x64,split-128x128"),
            ladder(
                "bf16", "naive,tiled,direct,light-128,hopper-128x128-alternating,hopper-128x256"
            ),
        ],
        RATES,
    ),
    "data": Section([bench("8192 8192 8192 --data all --rounds 1")], RATES),
    "workloads": Section(
        [script("workloads.py --operands {bin}/matmill-operands")], ("ratio",), pytorch=True
    ),
    "other-pairs": Section([script("workloads.py --others")], ("ratio",), pytorch=True),
    "f32-shapes": Section([script("workloads.py --shapes")], ("ratio",), pytorch=True),
    "training": Section([script("training.py")], ("ratio", "worst_ratio"), pytorch=True),
    "host-time": Section(
        [bench(f"{side} {side} {side} --type bf16 --host-time") for side in (256, 4096)],
        ("host_seconds", "cublas_host_seconds"),
    ),
    "random": Section(
        [
            bench(f"--random {count} --at-least 20 --type {element} --seed {{seed}} --rounds 1")
            for element, count in (("f16", 400), ("f32", 310), ("f64", 300))
        ],
        RATES,
    ),
    "gram": Section([streaming("gram gram-f64")], (*JOBS, "cublas_seconds")),
    "top-k": Section([script("top_k.py --rounds 1")], ("ratio",), pytorch=True),
    "multiply": Section(
        [multiply(flags) for flags in ("", "--precision tf32", "--verify")],
        ("sum",),
        whole_process=True,
    ),
    "generated": Section([streaming("generated:46416 generated")], JOBS),
    "ram": Section([streaming("summed pageable cublasxt pageable:16384 cublasxt-untuned")], JOBS),
    "disk": Section([streaming("prepare disk tall --directory {scratch}")], JOBS),
    "python": Section([script("python.py")], ("ratio",), pytorch=True),
    "drop-in": Section(
        [script("drop_in/run.py --tiles 4096 8192 --calls 2 --drop-in {lib}/libmatmill_blas.so")],
        ("library", "seconds"),
    ),
    "unchanged": Section(
        [script("drop_in/unchanged.py --matmill {bin}/matmill")],
        ("ratio", "difference"),
        pytorch=True,
    ),
    "sharing": Section([script("sharing.py gpu --rounds 1 --matmill {bin}/matmill")], ("speed",)),
}
