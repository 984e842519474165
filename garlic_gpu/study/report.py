"""`leakage_study`: from layer tables to one HTML report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from garlic_gpu import __version__
from garlic_gpu.atomic import check_target
from garlic_gpu.compute import select_device
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.leakage.design import REDUCED, Design
from garlic_gpu.leakage.fitting import STEPS
from garlic_gpu.leakage.sample import SAMPLE_FOLDER
from garlic_gpu.leakage.table import list_tables
from garlic_gpu.models.isolation import isolated
from garlic_gpu.plots.page import Page
from garlic_gpu.study import figures, sections
from garlic_gpu.study.claims import RULES, Claim, check_claims
from garlic_gpu.study.corrections import FOLDS, Corrections, Results
from garlic_gpu.study.designs import SCAN, SCAN_STEPS, DesignResult, try_design
from garlic_gpu.study.samples import LEAST_FIXED, LEAST_SPECTRUM, Samples, read_samples

PAPER_PARAMETERS = {1: 1156, 2: 2741, 3: 2833, 4: 1225, 5: 3600, 6: 26896}
PAPER = '"Energy Correction in Reduced SiD Electromagnetic Calorimeter"'


@dataclass(frozen=True)
class Study:
    claims: list[Claim]
    results: Results
    """The paper's methods, shower by shower."""
    regressor: DesignResult
    scan: list[DesignResult]
    page: Page

    def __repr__(self) -> str:
        return "\n".join(f"{claim.verdict:>10}  {claim.statement}: {claim.found}" for claim in self.claims)


@isolated()
def leakage_study(
    tables: Any = None,
    design: str | Design = REDUCED,
    *,
    output: str | Path | None = None,
    overwrite: bool = False,
    scan: Sequence[str | Design] | None = None,
    silicon_share: float = 0.75,
    seed: int = 1,
    device: str = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Study:
    """Repeat the paper's study for `design`, on layer tables or by default on the packaged showers.

    Each part runs if the tables hold its kind of shower. `scan` lists the designs to weigh against their cost.
    """
    design, device = Design.parse(design), select_device(device).name
    listed = [scan] if isinstance(scan, str | Design) else scan or SCAN
    others = [each for each in dict.fromkeys(map(Design.parse, listed)) if each != design]
    if not 0 <= silicon_share <= 1:
        raise ConfigError(f"silicon's share of the cost is {silicon_share}; give a number from 0 to 1")
    sources = list_tables(SAMPLE_FOLDER if tables is None else tables)
    if output is not None:
        output = Path(output).expanduser()
        if output.suffix.lower() not in (".html", ".htm"):
            raise ConfigError(f"cannot write '{output}': name an .html file")
        check_target(output, overwrite)
    samples = read_samples(sources)
    if not (samples.fixed or samples.spectra or samples.angles or samples.varied or samples.barrel):
        raise InputError(
            f"too few showers to study: give {LEAST_FIXED} of one energy and angle, or {LEAST_SPECTRUM} of a spectrum"
        )

    corrections = Corrections(samples, design, seed, device)
    tried: list[DesignResult] = []

    def try_out(each: Design) -> None:
        tried.append(try_design(samples, each, seed, device, STEPS if each == design else SCAN_STEPS))

    steps: list[Callable[[], None]] = [*corrections.steps, *(partial(try_out, each) for each in (design, *others))]
    for done, step in enumerate(steps):
        progress(done, len(steps) + 1)
        step()
    progress(len(steps), len(steps) + 1)
    results = corrections.results
    claims = list(check_claims(results, samples, design))
    page = _page(samples, results, claims, tried, silicon_share, "packaged " if tables is None else "")
    if output is not None:
        page.write(output)
    progress(len(steps) + 1, len(steps) + 1)
    return Study(claims, results, tried[0], tried, page)


def _page(
    samples: Samples,
    results: Results,
    claims: list[Claim],
    tried: list[DesignResult],
    silicon_share: float,
    origin: str,
) -> Page:
    design, n_showers = tried[0].design, sum(len(table) for _, table in samples.sizes)
    page = Page(f"Leakage correction for {design}", f"{n_showers:,} {origin}showers; garlic-gpu {__version__}")
    page.text(
        f"This repeats the study of {PAPER}, and keeps its numbers for figures and tables. Resolution is the standard "
        "deviation over the mean of each shower's estimate, divided by its true energy. Its error is the paper's "
        "equation 1, resolution / √(2N), which is too small where one shower in a tail decides the width. Unread "
        "layers are filled by the fit C t^a exp(-b t) in the stack, and by their neighbours' mean in the barrel. "
        f"No shower is corrected by a fit that has seen it: spectra are cross-validated in {FOLDS} folds."
    )
    page.text(
        "The ideal deposit is the true energy times the sampling fraction at normal incidence (in the barrel, at all "
        "angles). A histogram's legend gives each method's mean deviation from it and then its resolution, in %."
    )
    page.heading("The paper's claims")
    rows = [[claim.statement, claim.verdict, claim.found, f"{claim.n_showers:,}"] for claim in claims]
    page.table(["Claim", "Verdict", "Found", "Showers"], rows, text_columns=2)
    page.text(RULES)
    counts = [[f"Table {table}", paper, results.parameters.get(table)] for table, paper in PAPER_PARAMETERS.items()]
    page.table(["Network", "In the paper, for 16+8", f"Here, for {design}"], counts, "Free parameters.")
    sections.describe_regressor(page, tried[0])
    sections.describe_scan(page, tried, silicon_share)
    _add_figures(page, "Fixed energies", figures.fixed_energy_figures(results, design))
    _add_figures(page, "Random energies and angles", figures.spectrum_figures(results))
    _add_figures(page, "The barrel", figures.barrel_figures(results))
    sections.describe_samples(page, samples)
    return page


def _add_figures(page: Page, heading: str, numbered: Iterable[figures.Numbered]) -> None:
    page.heading(heading)
    missing = []
    for number, figure, caption in numbered:
        if figure:
            page.figure(figure, f"Figure {number}. {caption}")
        else:
            missing.append(str(number))
    if missing:
        page.text(f"These tables have no showers for figure {', '.join(missing)}.")
