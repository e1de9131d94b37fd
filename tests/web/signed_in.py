"""A signed-in person, without a browser."""

import html
import re
import uuid


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


class Visitor:
    def __init__(self, client, base_path):
        self.client = client
        self.base_path = base_path

    @property
    def form_token(self):
        return re.search(r'name="form_token" value="([\w-]+)"', self.client.get(f"{self.base_path}review").text)[1]

    def get(self, path, expect=200, **query):
        response = self.client.get(self.base_path + path, params=query or None)
        assert response.status_code == expect, text_of(response.text)
        return response.text

    def post(self, path, expect=200, **form):
        """Return the page that the browser ends on."""
        hidden = {"form_token": self.form_token, "page_id": uuid.uuid4().hex}
        response = self.client.post(self.base_path + path, data=hidden | form)
        assert response.status_code == expect, text_of(response.text)
        return response.text
