"""A signed-in person, without a browser."""

import html
import re


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


class Visitor:
    def __init__(self, client):
        self.client = client

    @property
    def form_token(self):
        return re.search(r'name="form_token" value="([\w-]+)"', self.client.get("/ui/review").text)[1]

    def get(self, path, expect=200, **query):
        response = self.client.get(f"/ui/{path}", params=query or None)
        assert response.status_code == expect, text_of(response.text)
        return response.text

    def post(self, path, expect=200, **form):
        """Return the page that the browser ends on."""
        response = self.client.post(f"/ui/{path}", data=form | {"form_token": self.form_token})
        assert response.status_code == expect, text_of(response.text)
        return response.text
