import pytest

from tests.support import gaussian_tables, trusting, write_csv


class Study:
    """A study of three small tables, on a coordinator in this process."""

    def __init__(self, federation, folder, tables=None, **terms):
        self.federation, self.folder = federation, folder
        self.tables = tables or gaussian_tables(200, 120, 80)
        self.name = terms.setdefault("name", "pilot")
        width = next(iter(self.tables.values())).shape[1]
        terms.setdefault("columns", [f"x{i + 1}" for i in range(width)])
        self.invitations = federation.create_study(providers=list(self.tables), **trusting(terms))
        self.files = {
            n: write_csv(folder / f"{self.name}-{n}.csv", t) for n, t in self.tables.items()
        }

    def stages(self):
        status = self.federation._operator.status(self.name)
        return {provider.name: provider.stage for provider in status.providers}

    def step(self, *names, **options):
        """Have these providers do what they can. Returns their results, or None."""
        import fedvol

        options.setdefault("trust_coordinator", True)
        return [
            fedvol.join(self.invitations[n], self.tables[n], wait=False, **options) for n in names
        ]

    def finish(self, **options):
        while not all(results := self.step(*self.tables, **options)):
            pass
        return results


@pytest.fixture
def make_study(fedvol_federation, tmp_path):
    return lambda tables=None, **terms: Study(fedvol_federation, tmp_path, tables, **terms)


@pytest.fixture
def study(make_study):
    return make_study()


@pytest.fixture
def policy(tmp_path):
    def write(text):
        (path := tmp_path / "policy.toml").write_text(text)
        return path

    return write
