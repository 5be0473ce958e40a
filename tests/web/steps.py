"""What a visitor does in several tests.

A step that opens a page waits for its scripts: unlike a visitor, Playwright can type into a page that is not yet shown.
"""

from playwright.sync_api import expect


def sign_in(page, token, path="/"):
    page.goto(path)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def arrive(page, heading):
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    page.wait_for_load_state()


def score(page, path):
    page.get_by_label("Drop your cells").set_input_files(path)
    press(page, "Score")
    arrive(page, path.name)


def drawn_figures(page):
    """Scrolls to each figure, since only that draws it."""
    figures = page.locator("[data-figure]").all()
    for figure in figures:
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".main-svg").first).to_be_visible()
        expect(figure).not_to_have_attribute("aria-busy", "true")
    return figures
