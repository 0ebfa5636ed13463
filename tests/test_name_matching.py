import pytest

from calibjax._inputs.matrices import positions


@pytest.mark.parametrize(
    ("wanted", "among", "expected"),
    [
        (("Very bad", "so-so"), ("so.so", "very_bad"), [1, 0]),
        (("Acme Inc.", "other"), ("Other", "acme inc"), [1, 0]),
        (("1", "2"), ("X2", "X1"), [1, 0]),
        (("C", "C-"), ("c-", "c"), [1, 0]),
        (("C", "C-"), ("C.", "C"), [1, 0]),
        (("age 1-2", "age 12"), ("age.12", "age.1.2"), [1, 0]),
        (("B", "C-"), ("C", "B"), None),
        (("-a", "b"), ("b", "a"), None),
        (("1-2", "3"), ("3", "12"), None),
        (("v1.2", "v3"), ("v3", "v12"), None),
    ],
)
def test_punctuation_is_ignored_unless_it_tells_classes_apart(wanted, among, expected):
    assert positions(wanted, among) == expected
