"""Where the figures come from: the machines, and each section's commands."""

from .results import Results
from .sections import SECTIONS
from .wording import names, table

MACHINE = (
    "an {gpu} ({power_limit}) with {cores} host cores, driver {driver}, CUDA {cuda} and cuBLAS "
    "{cublas}"
)


def machines(results: Results) -> str:
    """The first section's machine, and then any others with their sections."""
    sections: dict[str, list[str]] = {}
    for name in filter(results.__contains__, SECTIONS):
        machine = MACHINE.format_map(results[name].setting).replace(".00 W", " W")
        sections.setdefault(machine, []).append(name)
    lines = [f"For {names(own)}, it was {machine}." for machine, own in sections.items()]
    lines[:1] = [f"Measured on {machine}." for machine in list(sections)[:1]]
    return "\n".join(lines)


def commands(results: Results) -> str:
    lines = []
    for name in SECTIONS:
        if name not in results:
            lines.append([names([name]), "not measured", "", ""])
            continue
        setting = results[name].setting
        ran = "<br>".join(names([line]) for line in results[name].commands)
        if "pytorch" in setting:
            ran += f", with PyTorch {setting['pytorch']}"
        lines.append([names([name]), ran, setting["date"], setting["commit"]])
    return table(["section", "commands", "date", "commit"], [], lines)
