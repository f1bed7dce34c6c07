from results_page import pages, read_runs


def test_the_results_page_and_the_readme_match_the_recorded_runs():
    for path, text in pages(read_runs()).items():
        assert path.read_text() == text, f"{path.name} is out of date: run `make results`"
