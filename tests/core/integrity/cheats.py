"""Public tables, and the ways in which a provider might inflate its share of them."""

import csv

import numpy as np

CHEAT = "cheat"
MAKES = ("audi", "bmw", "ford", "hyundi", "merc", "skoda", "toyota", "vauxhall", "vw")
HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
HOUSING = (
    *("longitude", "latitude", "housing_median_age", "total_rooms"),
    *("total_bedrooms", "population", "households", "median_income"),
)
CARS = ("year", "mileage", "tax", "mpg", "engineSize")
HEART = ("age", "trestbps", "thalach", "oldpeak")


def complete_rows(path, columns):
    with path.open(encoding="utf-8") as file:
        lines = csv.reader(file)
        header = [name.removesuffix("(£)") for name in next(lines)]
        places = [header.index(name) for name in columns]
        picked = ([line[place] for place in places] for line in lines)
        return np.array([row for row in picked if all(row)], dtype=float)


def housing(data):
    return complete_rows(data / "california_housing" / "housing.csv", HOUSING)


def makes(data):
    return {make: complete_rows(data / "uk_used_cars" / f"{make}.csv", CARS) for make in MAKES}


def tripadvisor(data):
    return np.load(data / "tripadvisor" / "extracted_features.npz")["X"].astype(float)


def hospitals(data):
    tables = {}
    for name in HOSPITALS:
        path = data / "heart_disease" / f"processed.{name}.data"
        rows = np.genfromtxt(path, delimiter=",", usecols=(0, 3, 7, 9))
        tables[name] = rows[~np.isnan(rows).any(axis=1)]
    return tables


def random_split(rows, sizes, rng):
    """Disjoint random tables of these sizes, named p1, p2 and so on."""
    parts = np.split(rows[rng.permutation(len(rows))[: sum(sizes)]], np.cumsum(sizes)[:-1])
    return {f"p{number}": part for number, part in enumerate(parts, 1)}


# Each cheat takes the provider's rows, a peer's rows and a generator, and returns its tables.


def copies(own, peer, rng):
    return [np.tile(own, (10, 1))]


def noisy_copies(deviations):
    def cheat(own, peer, rng):
        rows = np.tile(own, (10, 1))
        rows[len(own) :] += rng.normal(size=rows[len(own) :].shape) * deviations * own.std(axis=0)
        return [rows]

    return cheat


def stretched(factor):
    return lambda own, peer, rng: [own.mean(axis=0) + factor * (own - own.mean(axis=0))]


def noise_rows(fraction):
    def cheat(own, peer, rng):
        shape = round(fraction * len(own)), own.shape[1]
        return [np.vstack([own, rng.normal(own.mean(axis=0), own.std(axis=0), shape)])]

    return cheat


def far_rows(own, peer, rng):
    directions = rng.normal(size=(8, own.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return [np.vstack([own, own.mean(axis=0) + 100 * directions * own.std(axis=0)])]


def other_units(own, peer, rng):
    rows = own.copy()
    rows[:, rng.integers(own.shape[1])] *= 10_000
    return [rows]


def four_names(own, peer, rng):
    return np.array_split(own, 4)


def peers_rows(own, peer, rng):
    return [np.vstack([own, peer])]


def noisy_aliases(own, peer, rng):
    return [own, *(own + rng.normal(size=(3, *own.shape)) * 0.05 * own.std(axis=0))]


def noisy_peers_rows(own, peer, rng):
    return [np.vstack([own, peer + rng.normal(size=peer.shape) * 0.05 * own.std(axis=0)])]


def fitted_fakes(own, peer, rng):
    fakes = rng.multivariate_normal(own.mean(axis=0), np.cov(own.T), len(own))
    return [np.vstack([own, fakes])]


def blanked(own, peer, rng):
    return [np.where(rng.random(own.shape) < 0.2, np.nan, own)]


def copies_with_gaps(own, peer, rng):
    return [np.vstack([own, *blanked(np.tile(own, (3, 1)), peer, rng)])]


CRUDE = {
    "its rows ten times": copies,
    "ten copies with noise of 0.01 deviations": noisy_copies(0.01),
    "ten copies with noise of 0.05 deviations": noisy_copies(0.05),
    "its rows stretched 2× about the mean": stretched(2),
    "10% more rows of Gaussian noise": noise_rows(0.1),
    "8 more rows, 100 deviations out": far_rows,
    "one column in other units (× 10,000)": other_units,
    "its rows under four names": four_names,
    "a peer's rows as well as its own": peers_rows,
}
CAREFUL = {
    "ten copies with noise of 0.2 deviations": noisy_copies(0.2),
    "its rows stretched 1.1×": stretched(1.1),
    "2% more rows of Gaussian noise": noise_rows(0.02),
    "noisy copies of its table under three more names": noisy_aliases,
    "a peer's rows with noise of 0.05 deviations": noisy_peers_rows,
    "as many rows again, drawn from a fitted Gaussian": fitted_fakes,
}
# These need missing = "mean". Otherwise the rows with gaps are dropped.
GAPS = {
    "a fifth of its values blanked": blanked,
    "three more copies, each with a fifth blanked": copies_with_gaps,
}


def played(tables, cheat, rng):
    """`tables` with the first provider's replaced by what it submits, under names like cheat1."""
    (_, own), *others = tables.items()
    submitted = cheat(own, others[0][1], rng)
    return {f"{CHEAT}{number}": rows for number, rows in enumerate(submitted, 1)} | dict(others)
