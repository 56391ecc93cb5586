from html.parser import HTMLParser

import pytest

from tfmtmd.io import markup
from tfmtmd.io.markup import Mark

MARKUP = "</p><script>alert(1)</script><img src=x>&amp;\"'<!--"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_text_and_notes_stay_text_wherever_a_mark_cuts_them():
    for start in range(len(MARKUP) - 3):
        page = Page(markup.highlight(MARKUP, [Mark(start, start + 3, MARKUP, MARKUP)]))
        (_, paragraph), (tag, mark) = page.elements
        assert (paragraph["dir"], tag, mark["data-note"]) == ("auto", "mark", MARKUP)
        assert "".join(page.texts) == MARKUP
        assert page.texts[bool(start)] == MARKUP[start : start + 3]


def test_the_frame_escapes_its_title_and_lets_nothing_be_fetched_or_run():
    page = Page(markup.head(MARKUP) + markup.FOOT)
    assert {tag for tag, _ in page.elements} == {
        *("html", "head", "meta", "title", "style", "body", "h1")
    }
    assert any(a.get("content", "").startswith("default-src 'none'") for _, a in page.elements)
    assert markup.head(MARKUP).count("&lt;script&gt;") == 2


@pytest.mark.parametrize("char", "\0\r\x1b\x85\u2029\u202e\u2067\ufeff\udc80", ids=ascii)
def test_a_control_character_is_shown_by_its_number_and_moves_no_mark(char):
    page = Page(markup.highlight(f"{char}中{char}", [Mark(1, 2, char, "")]))
    shown = f"⟨U+{ord(char):04X}⟩"
    assert page.texts == [shown, "中", shown]


def test_what_scripts_need_is_left_alone():
    text = "می\u200cخواهم \u200fשלום\t👨\u200d👩"
    assert markup.escape(text) == text
