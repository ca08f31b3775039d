"""What requests that carry a secret have in common."""

from urllib.request import HTTPRedirectHandler


class NoRedirects(HTTPRedirectHandler):
    """urllib would hand the credentials to the new host, and drop the body."""

    def redirect_request(self, *arguments: object) -> None:
        return None
