from scripts.make_vectors import FOLDER, vectors


def test_the_shared_vectors_are_what_python_gives_today():
    stored = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert stored == vectors(), "run: python -m scripts.make_vectors"
