import pytest

from kanna_ls.model.popup import Popup


@pytest.mark.parametrize(
    ("project", "folders", "text"),
    [
        ("/src/api", ["/src/api"], "It failed."),
        ("/src/api", ["/src/shop"], "api: It failed."),
        ("/src/api", ["/src/api", "/src/shop"], "api: It failed."),
        ("/src/api", [], "api: It failed."),
        (None, ["/src/shop"], "It failed."),
    ],
)
def test_a_popup_names_its_project_unless_no_other_is_open(project, folders, text):
    assert Popup("error", "It failed.", project).text_in(folders) == text
