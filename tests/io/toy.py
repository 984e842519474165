"""Toy events whose right reading is known by construction, written in each of podio's layouts."""

from collections import defaultdict
from dataclasses import dataclass, field

import awkward as ak
import numpy as np
import uproot

from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.io.metadata import hashed_id

LAYOUTS = ("old", "middle", "current", "rntuple")
ENCODING = "system:5,side:-2,layer:9,x:32:-16,y:-16"
INTEGERS = {"cellID": np.uint64, "collectionID": np.uint32, "eventNumber": np.uint64}
INTEGERS |= dict.fromkeys(("type", "location", "index", "PDG", "generatorStatus", "runNumber", "quality"), np.int32)
# A relation's name, its older name, and its number in the oldest files.
RELATIONS = {
    "from": ("rec", "#0"),
    "to": ("sim", "#1"),
    "parents": ("parents", "#0"),
    "contributions": ("contributions", "#0"),
    "particle": ("particle", "#0"),
    "tracks": ("tracks", "#1"),
    "trackStates": ("trackStates", "_1"),
}


def xyz(name, point):
    return {f"{name}.{axis}": value for axis, value in zip("xyz", point, strict=True)}


def state(location, point=(0, 0, 0), phi=0.0, omega=1e-3, tan_lambda=0.1, d0=0.0, z0=0.0):
    numbers = {"location": location, "D0": d0, "phi": phi, "omega": omega, "Z0": z0, "tanLambda": tan_lambda}
    return numbers | xyz("referencePoint", point)


def shower(detector, rng, endcap, n=60):
    """Distinct cells on known layers: points (n x 3), layers, cellIDs and calibrated energies."""
    cells = rng.choice(detector.n_layers * 49, n, replace=False)
    layer, u, v = cells // 49, cells // 7 % 7, cells % 7
    stack, size = detector.endcap if endcap else detector.barrel, detector.cell_size
    depth = np.array(stack.layer_depth)[layer]
    if endcap:
        points = np.stack([600 + u * size, 300 + v * size, -(detector.endcap.z + depth)], 1)
    else:
        turn = np.exp(2j * np.pi * rng.integers(stack.sides) / stack.sides + 1j * stack.phi0)
        xy = (stack.inner_radius + depth + 1j * u * size) * turn
        points = np.stack([xy.real, xy.imag, 100 + v * size], 1)
    cell_ids = 20 + endcap + (layer << 7) + (u << 32) + (v << 48)
    energy = np.array(stack.gev_per_mip)[layer] * (1 + rng.exponential(3, n))
    return points.astype(np.float32), layer, cell_ids, energy.astype(np.float32)


@dataclass
class Toy:
    """`rows[list][event]` is a list of dicts, and a relation's list is keyed (collection, relation)."""

    detector: Detector
    n_events: int
    rows: dict = field(default_factory=dict)
    members: dict = field(default_factory=lambda: defaultdict(dict))
    hits: list = field(default_factory=list)
    """What reading should give for each event: rows of x, y, z, energy, layer."""

    def add(self, name, event, row):
        """Returns the row's index. With `event` None, only declares the list."""
        self.members[name].update(dict.fromkeys(row))
        events = self.rows.setdefault(name, [[] for _ in range(self.n_events)])
        if event is not None:
            events[event].append(row)
            return len(events[event]) - 1
        return None

    def add_many(self, name, relation, event, rows):
        """Fills a one-to-many relation or a vector member, and returns the owner's begin and end."""
        template = state(0) if relation == "trackStates" else reference("", 0)
        self.add((name, relation), None, template)
        begin = len(self.rows[name, relation][event])
        for row in rows:
            self.add((name, relation), event, row)
        return {f"{relation}_begin": begin, f"{relation}_end": begin + len(rows)}

    def add_track(self, event, states, segments=(), name=None):
        name = name or self.detector.collections.tracks
        spans = self.add_many(name, "trackStates", event, states) | self.add_many(name, "tracks", event, segments)
        return self.add(name, event, {"type": 0, **spans})

    def add_link(self, name, event, source, target, weight):
        self.add(name, event, {"weight": weight})
        self.add((name, "from"), event, source)
        self.add((name, "to"), event, target)

    def add_particle(self, event, pdg, charge, momentum, endpoint, parents=(), name="MCParticles"):
        row = {"PDG": pdg, "generatorStatus": int(not parents), "charge": charge, "mass": 0.0}
        row |= xyz("vertex", (0, 0, 0)) | xyz("endpoint", endpoint) | xyz("momentum", momentum)
        return self.add(name, event, row | self.add_many(name, "parents", event, [reference(name, i) for i in parents]))

    def drop(self, *names):
        self.rows = {key: rows for key, rows in self.rows.items() if owner(key) not in names and key not in names}
        return self

    def change(self, name, member, function):
        for rows in self.rows[name]:
            for row in rows:
                row[member] = function(row[member])
        return self

    def write(self, path, layout="current", encoding=ENCODING, basket_events=2):
        names = sorted({owner(key) for key in self.rows} | {"Dropped"})
        ids = {name: number + 1 if layout == "old" else hashed_id(name) for number, name in enumerate(names)}
        lists = {branch_name(key, layout): self._columns(key, ids) for key in self.rows}
        keys = [f"{name}__CellIDEncoding" for name in names if "cellID" in self.members[name]]
        with uproot.recreate(path.open("w+b")) as file:
            if layout == "rntuple":
                file.mkrntuple("events", {name: nested(columns) for name, columns in lists.items()})
            else:
                zipped = {name: ak.zip(columns) for name, columns in lists.items()}
                types = {name: records.type.content for name, records in zipped.items()}
                tree = file.mktree("events", types, field_name=lambda outer, inner: f"{outer}.{inner}")
                for start in range(0, self.n_events, basket_events):
                    tree.extend({name: records[start : start + basket_events] for name, records in zipped.items()})
            # uproot cannot write lists of strings to a TTree, so here all metadata are RNTuples.
            if layout == "old":
                table = {"m_names": [names], "m_collectionIDs": [[ids[name] for name in names]]}
                file.mkrntuple("metadata", {"CollectionIDs": ak.zip(table, depth_limit=1)})
            elif encoding and keys:
                values = [[[encoding]] * len(keys)]
                file.mkrntuple("metadata", {"GPStringKeys": ak.Array([keys]), "GPStringValues": ak.Array(values)})
        return path

    def _columns(self, key, ids):
        counts = np.array([len(rows) for rows in self.rows[key]], int)
        columns = {}
        for member in self.members[key]:
            values = [row[member] for rows in self.rows[key] for row in rows]
            if member == "collectionID":
                values = [ids.get(name, ids["Dropped"]) for name in values]
            dtype = np.uint32 if member.endswith(("_begin", "_end")) else INTEGERS.get(member, np.float32)
            columns[member] = ak.unflatten(np.array(values, dtype), counts)
        return columns


def reference(name, index):
    return {"index": index, "collectionID": name}


def owner(key):
    return key if isinstance(key, str) else key[0]


def branch_name(key, layout):
    if isinstance(key, str):
        return key
    name, relation = key
    if relation == "objIdx":
        return f"{name}#0" if layout == "old" else f"{name}_objIdx"
    older, number = RELATIONS[relation]
    return name + number if layout == "old" else f"_{name}_{older if layout == 'middle' else relation}"


def nested(columns):
    fields = defaultdict(dict)
    for name, column in columns.items():
        head, _, tail = name.partition(".")
        fields[head][tail] = column
    return ak.zip({head: inner[""] if "" in inner else ak.zip(inner) for head, inner in fields.items()})


def make_toy(name="cld", n_events=5, simulated=False, seed=0):
    """In each event but number 1, which is empty: a photon in the barrel, a pion's track and its hits in the endcap.

    Every hit is 3/4 its particle's and 1/4 particle 2's. Simulated hits also have a late deposit, which must not count.
    """
    detector = load_detector(name)
    names, rng = detector.collections, np.random.default_rng(seed)
    toy = Toy(detector, n_events)
    cell = {"cellID": 0, "energy": 0.0, **xyz("position", (0, 0, 0))}
    deposits = names.simulated_hits[-1]
    for collection in names.hits:
        toy.add(collection, None, cell | {"type": 0})
    for collection in deposits if simulated else ():
        toy.add(collection, None, cell | toy.add_many(collection, "contributions", 0, []))
    for event in range(n_events):
        toy.add("EventHeader", event, {"eventNumber": 100 + event, "runNumber": 7})
        toy.hits.append([])
        if event == 1:
            continue
        toy.add_particle(event, 22, 0, (2, 0, 0), (3000, 0, 0))
        toy.add_particle(event, 211, 1, (0, 1, -3), (0, 700, -2400))
        toy.add_particle(event, 2112, 0, (0, 0, 1), (0, 0, 10), parents=[1])
        face = (600, 300, -detector.endcap.z)
        states = [state(1, tan_lambda=-3), state(2, (15, 0, -45), tan_lambda=-3), state(4, face, tan_lambda=-3)]
        track = reference(names.tracks, toy.add_track(event, states))
        toy.add_link(names.track_links[0], event, track, reference("MCParticles", 1), 1.0)
        toy.add_link(names.hit_links, event, reference("HCALBarrel", 0), reference("MCParticles", 1), 5.0)
        for part in (0, 1):
            for point, layer, cell_id, energy in zip(*shower(detector, rng, part), strict=True):
                toy.hits[event].append((*point, energy, layer))
                row = {"cellID": cell_id, "energy": energy, **xyz("position", point)}
                hit = reference(names.hits[part], toy.add(names.hits[part], event, row | {"type": 10 + 10000 * layer}))
                shares = ((part, 0.75), (2, 0.25))
                for particle, share in shares:
                    toy.add_link(names.hit_links, event, hit, reference("MCParticles", particle), share * energy)
                if simulated:
                    scale = (detector.endcap if part else detector.barrel).gev_per_mip[layer]
                    _add_simulated(toy, deposits[part], event, row, energy / scale * detector.deposit_per_mip, shares)
    return toy


def _add_simulated(toy, name, event, row, deposit, shares):
    arrival = np.linalg.norm([row[f"position.{axis}"] for axis in "xyz"]) / 299.79
    steps = []
    for (particle, share), delay in [*((share, 0.1) for share in shares), ((2, 1.0), 500)]:
        index = toy.add("All_Contributions", event, {"energy": share * deposit, "time": arrival + delay})
        toy.add(("All_Contributions", "particle"), event, reference("MCParticles", particle))
        steps.append(reference("All_Contributions", index))
    toy.add(name, event, row | {"energy": 2 * deposit} | toy.add_many(name, "contributions", event, steps))


def assert_hits(events, expected):
    assert ak.num(events.hits).tolist() == [len(rows) for rows in expected]
    rows = np.reshape([row for rows in expected for row in rows], (-1, 5))
    for column, name in enumerate(("x", "y", "z", "energy", "layer")):
        np.testing.assert_allclose(ak.flatten(events.hits[name]).to_numpy(), rows[:, column], rtol=1e-6, err_msg=name)


def same(first, second, but=("file",)):
    fields = [name for name in first.fields if name not in but]
    return first.fields == second.fields and first[fields].tolist() == second[fields].tolist()
