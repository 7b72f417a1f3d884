import subprocess

import pytest

from heyaira.continuity.commands.edits import written_paths


@pytest.mark.parametrize(
    "line",
    [
        "rm -f web/b && ls",
        "mv a c",
        "mv a web/",
        "cp a web/b",
        "cp web/b .",
        "touch c d",
        "git mv a c",
        "git -C web rm -q b",
        "git rm -q --cached a",
        "git rm -n a",
        "git restore --source HEAD~ a",
        "git restore --staged a",
        "git checkout HEAD~ -- a",
        "git checkout -b topic",
        "(cd web && ls); echo x > a",
        "(cd web; (cd ..); echo x > b); (echo x > c)",
        "sh -c 'cd web'; echo x > a",
        "cd web; touch c; cd -; touch d",
        "pushd web; popd; { echo x; } > c",
        "sed -i --expression=s/new/x/ a",
        "perl -0777pi -e s/new/x/ a",
        "cat < a",
    ],
)
def test_the_files_are_those_that_the_line_changes(tmp_path, line):
    def run(line):
        subprocess.run(["bash", "-c", line], cwd=tmp_path, check=True, capture_output=True)
        files = [each for each in tmp_path.rglob("*") if ".git" not in each.parts]
        return {(str(f.relative_to(tmp_path)), f.read_text()) for f in files if f.is_file()}

    before = run(
        "git init && git config user.name Dev && git config user.email dev@example.com && "
        "mkdir web && echo 1 > a && echo 2 > web/b && git add . && git commit -m 1 && "
        "echo new > a && git commit -am 2"
    )
    assert set(written_paths(line)) == {name for name, _ in before ^ run(line)}


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("gofmt -l -w a.go b.go", ["a.go", "b.go"]),
        ("gofmt -l a.go", []),
        ("npx prettier --config c.json 'src/*.ts' --write", ["src/*.ts"]),
        ("uv run ruff format .", ["."]),
        ("black --check a.py", []),
        ("grep -w a b", []),
        ("rm -rf node_modules dist $OUT", []),
        ("sed -i .bak s/a/b/ a.py", ["a.py"]),
    ],
)
def test_formatters_and_what_is_not_the_work(line, paths):
    assert written_paths(line) == paths
