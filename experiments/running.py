"""What the experiments share: their options, and a figure with a panel for each result."""

from pathlib import Path

import click

import calibjax as cj

quick_option = click.option("--quick", is_flag=True, help="Few seeds and small samples, in seconds.")
figures_option = click.option(
    "--figures", type=click.Path(file_okay=False, path_type=Path), default="figures", show_default=True
)


def coded(code, binary):
    return cj.surrogates.from_code(code, cj.binary.from_name(binary))


def powers(first, last, step=2):
    return [2**power for power in range(first, last + 1, step)]


def save(axes, figures, name, quick):
    figures.mkdir(parents=True, exist_ok=True)
    for kind in ("pdf",) if quick else ("pdf", "svg"):
        cj.plots.save(axes, path := figures / f"{name}{'-quick' * quick}.{kind}")
        click.echo(f"Wrote {path}")


def command(name, panels):
    """``panels(quick)`` yields a title and a function that gives its curves, from ``cj.curve``'s further options."""

    @click.command(help=panels.__doc__)
    @quick_option
    @figures_option
    @click.option("--results", type=click.Path(file_okay=False, path_type=Path), help="Keep and resume the runs here.")
    def run(quick, figures, results):
        found = {}
        for at, (title, curves) in enumerate(panels(quick)):
            if results:
                results.mkdir(parents=True, exist_ok=True)
            found[title] = curves(checkpoint=results and results / f"{name}{'-quick' * quick}-{at}.json")
            click.echo(f"\n== {title} ==\n{found[title]}")
        columns = min(len(found), 2)
        rows = -(-len(found) // columns)
        axes = cj.plots.panels(rows, columns, shape=0.92)
        for ax, (title, result) in zip(axes, found.items(), strict=False):
            cj.plots.curves(result, ax, title=title)
        for unused in axes[len(found) :]:
            unused.remove()
        save(axes, figures, name, quick)
        return found

    return run
