"""`train`: every network of both presets, in the order in which they feed each other."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import awkward as ak
import numpy as np
import torch

from garlic_gpu import __version__
from garlic_gpu.atomic import atomic_write, check_target
from garlic_gpu.compute import select_device
from garlic_gpu.config import Config, load_config
from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.engine import run_pipeline
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.evaluation.matching import match
from garlic_gpu.evaluation.metrics import summarise
from garlic_gpu.evaluation.truth import CHARGED_HADRON
from garlic_gpu.io import expand_inputs
from garlic_gpu.models.card import PhotonCard, PhotonModel, geometry_of, read_photon_model, shipped_model
from garlic_gpu.models.isolation import repeatable
from garlic_gpu.models.store import model_bytes
from garlic_gpu.networks import Networks, Source, corrected_energy
from garlic_gpu.stages.showers import COUNTING
from garlic_gpu.training import best, paper
from garlic_gpu.training.calibration import calibrate, flat_weights
from garlic_gpu.training.fitting import Loss, Plan, Rows, Weights, binary_loss, fit, joined, weights_of
from garlic_gpu.training.sample import Labelled, Split, read_split
from garlic_gpu.training.variations import vary

LOG = logging.getLogger("garlic_gpu")
VALIDATION_SHARE = 0.15
MIN_EVENTS = 4
MIN_PHOTONS, MIN_PHOTONS_FROM_SCRATCH = 50, 1000
MIN_HADRONS = 50
MIN_ROWS = 20
MAX_VARIED_HITS = 60_000_000
PLANS = {
    "peak": Plan(hidden=(96, 48), outputs=len(Source) + 1, epochs=4, dropout=0.05),
    "link": Plan(hidden=(32, 16), outputs=1, epochs=5, batch=2048, rate=6e-3, decay=0.01),
    "identity": Plan(hidden=(128, 64), outputs=1, epochs=4, batch=256, rate=2e-3, decay=0.3, dropout=0.25),
    "energy": Plan(hidden=(48, 32), outputs=2, epochs=6, batch=256, decay=0.1),
    "electron": Plan(hidden=(32, 16), outputs=1, epochs=15, batch=256),
}


@dataclass
class Trainer:
    split: Split
    config: Config
    seed: int
    variations: int
    counts_hits: bool
    weights: Weights
    """Those of the starting model, replaced network by network."""
    random: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)

    @property
    def networks(self) -> Networks:
        return Networks(select_device("cpu"), self.split.detector, self.weights)

    def _varied(self, samples: list[Labelled], times: int, whole_energy: bool) -> Iterator[Labelled]:
        yield from samples
        for _ in range(times):
            yield from (vary(sample, self.random, whole_energy) for sample in samples)

    def rows(self, make: Callable[[Labelled], Rows], times: int, whole_energy: bool = False) -> tuple[Rows, Rows]:
        """Of the training and the validation events, as they are and varied."""
        parts = (self.split.training, times), (self.split.validation, min(times, 2))
        training, validation = (joined(list(map(make, self._varied(*part, whole_energy)))) for part in parts)
        return training, validation

    def fit(self, name: str, loss: Loss, training: Rows, validation: Rows) -> None:
        start = weights_of(self.weights, name)
        if len(training["inputs"]) < MIN_ROWS or not len(validation["inputs"]):
            if not start:
                raise InputError(f"too little data to train the {name} network from scratch; give more events of jets")
            LOG.warning("Too little data for the %s network, which keeps the starting model's weights.", name)
            return
        fitted = fit(PLANS[name], loss, training, validation, start, self.seed)
        self.weights |= {f"{name}.{key}": value for key, value in fitted.items()}

    def _proposal_rows(self, make: Callable[[best.Proposal], Rows], whole_energy: bool = False) -> tuple[Rows, Rows]:
        networks = self.networks
        return self.rows(
            lambda sample: make(best.Proposal(sample, self.config, networks)), self.variations, whole_energy
        )

    def fit_paper(self) -> None:
        rows = self.rows(lambda sample: paper.cluster_rows(sample, self.config), min(self.variations, 1))
        self.weights |= paper.fit_paper(*rows, self.weights if "paper_far_0.0.bias" in self.weights else {}, self.seed)

    def fit_peaks(self) -> None:
        self.fit(
            "peak", best.peak_loss, *self.rows(lambda sample: best.peak_rows(sample, self.random), self.variations)
        )

    def fit_links(self) -> None:
        self.fit("link", best.link_loss, *self._proposal_rows(lambda proposal: proposal.link_rows(self.random)))

    def fit_identity(self) -> None:
        self.fit("identity", binary_loss, *self._proposal_rows(best.Proposal.identity_rows))

    def fit_electrons(self) -> None:
        rows = self.rows(lambda sample: best.electron_rows(sample, self.config), min(self.variations, 2))
        self.fit("electron", binary_loss, *rows)

    def fit_energy(self) -> None:
        training, validation = self._proposal_rows(best.Proposal.energy_rows, whole_energy=True)
        blind = [] if self.counts_hits else COUNTING
        typical = training["inputs"][:, blind].sum(axis=0) / max(len(training["inputs"]), 1)
        for rows in (training, validation):
            rows["weight"] = flat_weights(rows["target"])
            rows["inputs"][:, blind] = typical
        self.fit("energy", best.energy_loss, training, validation)
        if len(training["inputs"]) < MIN_ROWS:
            return
        weight = self.weights["energy.0.weight"] = self.weights["energy.0.weight"].copy()
        self.weights["energy.0.bias"] = self.weights["energy.0.bias"] + weight[:, blind] @ typical
        weight[:, blind] = 0
        outputs = self.networks.perceptron("energy", torch.from_numpy(training["inputs"]))
        estimate, error = corrected_energy(outputs, torch.from_numpy(training["measured"]))
        self.weights |= calibrate(estimate.numpy(), error.numpy(), training["target"])

    def validate(self, preset: str) -> dict[str, float | None]:
        settings = select_device("cpu"), self.split.detector, load_config(preset, self.config), self.networks
        matches = [
            match(sample.truth, ak.Array(dict(run_pipeline(sample.events, *settings, threads=1, hits=True))))
            for sample in self.split.validation
        ]
        return {name: value and round(value, 2) for name, value in summarise(ak.concatenate(matches)).items()}


def _check_amount(split: Split, from_scratch: bool, energy_only: bool) -> bool:
    """Whether identification is to be fitted, which needs hadrons."""
    events = sum(sample.events for sample in split.samples)
    truths = [sample.truth for sample in split.training]
    photons = sum(int(np.sum(truth.is_true_photon & (truth.deposited > 0.2))) for truth in truths)
    hadrons = sum(int(np.sum((truth.kind == CHARGED_HADRON) & (truth.deposited > 0.1))) for truth in truths)
    needed = MIN_PHOTONS_FROM_SCRATCH if from_scratch else MIN_PHOTONS
    if events < MIN_EVENTS or photons < needed or (from_scratch and hadrons < needed):
        raise InputError(
            f"too little data: {events} events, with {photons} photons and {hadrons} charged hadrons to train on. "
            f"Training needs {MIN_EVENTS} events and {MIN_PHOTONS} photons, or from scratch "
            f"{MIN_PHOTONS_FROM_SCRATCH} photons and as many hadrons; give more events, such as Z decays to jets"
        )
    if photons < MIN_PHOTONS_FROM_SCRATCH:
        LOG.warning("Only %d photons: the model will stay close to the one that it starts from.", photons)
    if hadrons < MIN_HADRONS and not energy_only:
        LOG.warning("Only %d charged hadrons: the energy is fitted, and identification is left as it was.", hadrons)
    return hadrons >= MIN_HADRONS and not energy_only


def _starting_model(detector: Detector, start: str | Path | None) -> PhotonModel | None:
    return read_photon_model(start) if start else shipped_model(detector) or shipped_model(load_detector("ild"))


def train(
    inputs: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    detector: Detector | str | Path | None = None,
    config: Config | str | Path | None = None,
    start: str | Path | None = None,
    from_scratch: bool = False,
    energy_only: bool = False,
    variations: int = 4,
    count_hits: bool | None = None,
    seed: int = 0,
    tracks: str = "file",
    max_events: int | None = None,
    note: str = "",
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> PhotonCard:
    """Fit a model for both presets to files with truth, write it to `output` and return its card.

    Training starts from the model `start`, by default the shipped one for this detector or else ILD's, and keeps
    a network's starting weights unless validation events show a gain. Each event is used as it is and in
    `variations` variations, with showers moved and with a real detector's faults. `energy_only` leaves the
    networks that find and identify photons as they are.

    `count_hits` lets the energy regressor use the number of hits. That is more precise, but holds only for events
    simulated as these were. By default it is on only if it is on in a starting model for this same detector.
    """
    if from_scratch and (start or energy_only):
        raise ConfigError("training from scratch fits every network and starts from no model; drop one of the options")
    if variations < 0 or seed < 0:
        raise ConfigError("variations and seed cannot be negative")
    settings = load_config(None, config)
    listed = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    paths = [path for _, path in expand_inputs(listed, on_duplicate=LOG.warning)]
    check_target(output, overwrite, [*paths, *listed])
    with atomic_write(output) as draft, repeatable(), torch.random.fork_rng(devices=[]):
        draft.touch()  # an unwritable place is found now, not after training
        split = read_split(paths, detector, tracks, max_events, VALIDATION_SHARE, seed)
        identifies = _check_amount(split, from_scratch, energy_only)
        first = None if from_scratch else _starting_model(split.detector, start)
        hits = sum(int(sample.truth.hit_offsets[-1]) for sample in split.training)
        if count_hits is None:
            count_hits = bool(first and first.card.counts_hits and first.card.detector == split.detector.name)
        variations = min(variations, MAX_VARIED_HITS // hits)
        trainer = Trainer(split, settings, seed, variations, count_hits, dict(first.tensors if first else {}))
        identification = [
            trainer.fit_paper,
            trainer.fit_peaks,
            trainer.fit_links,
            trainer.fit_identity,
            trainer.fit_electrons,
        ]
        steps = [*(identification if identifies else []), trainer.fit_energy]
        for done, step in enumerate(steps):
            progress(done, len(steps))
            step()
        card = PhotonCard(
            package_version=__version__,
            detector=split.detector.name,
            geometry=geometry_of(split.detector),
            samples=split.samples,
            seed=seed,
            variations=variations,
            counts_hits=count_hits,
            started_from=f"{first.card.detector} {first.sha256[:12]}" if first else None,
            training_events=sum(len(sample.events) for sample in split.training),
            validation_events=sum(len(sample.events) for sample in split.validation),
            validation={preset: trainer.validate(preset) for preset in ("paper", "best")},
            note=note,
        )
        draft.write_bytes(model_bytes(card, trainer.weights))
        progress(len(steps), len(steps))
    return card
