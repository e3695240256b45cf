"""A private study's result shows its noise wherever it shows its shares."""

import fedvol
from tests.support import gaussian_tables


def test_the_table_the_frame_and_the_report_show_the_noise(tmp_path):
    bounds = {f"x{number}": {"min": -4, "max": 4} for number in (1, 2, 3)}
    result = fedvol.simulate(gaussian_tables(900, 600), epsilon=3, column=bounds)
    errors = [provider.noise_error for provider in result.providers]
    assert min(errors) > 0
    assert result.to_frame()["noise_error"].to_list() == errors
    assert f"{errors[0]:.4f}" in result._repr_html_()
    assert f"about {result.providers[0].rows:,}" in result._repr_html_()

    result.write_report(path := tmp_path / "report.html")
    page = " ".join(path.read_text().split())
    assert "privacy, with epsilon 3" in page
    assert "the counts are estimates" in page
    assert "not differential privacy" not in page
    assert "withheld" not in page
