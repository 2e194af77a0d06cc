"""Downloads the playlists and segments of an HLS stream for FFmpeg.

FFmpeg passes ``ca_file`` to the first request only. It checks later ones against a CA path that is compiled into PyAV's
wheel and is absent on most systems, so it rejects every segment that is served over HTTPS.
"""

import errno
import re
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import (
    HTTPBasicAuthHandler,
    HTTPCookieProcessor,
    HTTPDefaultErrorHandler,
    HTTPDigestAuthHandler,
    HTTPErrorProcessor,
    HTTPHandler,
    HTTPPasswordMgrWithDefaultRealm,
    HTTPRedirectHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    UnknownHandler,
)

PLAYLIST_SUFFIXES = ('.m3u8', '.m3u')
PLAYLIST_SIGNATURE = b'#EXTM3U'
# A whole line that is not a tag, or the value of a tag's URI attribute.
PLAYLIST_URI = re.compile(r'^[^#\s].*|(?<=URI=")[^"]+', re.MULTILINE)


def is_https_playlist(url: str) -> bool:
    """Whether the scheme of ``url`` is https, and its path has the suffix of an HLS playlist."""
    path = url.partition('?')[0].lower()
    return path.startswith('https://') and path.endswith(PLAYLIST_SUFFIXES)


class HlsClient:
    """``open_url`` is the ``io_open`` callback of ``av.open``. ``timeout`` is in seconds."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.passwords = HTTPPasswordMgrWithDefaultRealm()
        # `build_opener` would add handlers for file and ftp URLs, which a playlist or a redirect must not reach.
        self.opener = OpenerDirector()
        for handler in (
            ProxyHandler(),
            HTTPHandler(),
            HTTPSHandler(),
            UnknownHandler(),
            HTTPBasicAuthHandler(self.passwords),
            HTTPDigestAuthHandler(self.passwords),
            HTTPCookieProcessor(),
            HTTPRedirectHandler(),
            HTTPDefaultErrorHandler(),
            HTTPErrorProcessor(),
        ):
            self.opener.add_handler(handler)

    def open_url(self, url: str, flags: int, options: dict[str, str]) -> HTTPResponse | BytesIO:
        """Request ``url``. Raises an ``OSError`` whose message omits the URL, since that may contain a password."""
        if url.startswith('crypto'):
            raise OSError(errno.ENOTSUP, 'AES-encrypted HLS segments are not supported over HTTPS')
        try:
            response = self.opener.open(self._build_request(url, options), timeout=self.timeout)
            if not response.peek().startswith(PLAYLIST_SIGNATURE):
                return response
            with response:
                playlist = response.read().decode()
            # FFmpeg does not see redirects, so it would resolve relative URIs against the wrong base.
            return BytesIO(PLAYLIST_URI.sub(lambda uri: urljoin(response.url, uri[0].strip()), playlist).encode())
        except HTTPError as error:
            error.close()
            raise OSError(errno.EIO, f'server returned {error.code}') from None
        except URLError as error:
            raise OSError(errno.EIO, getattr(error.reason, 'strerror', None) or 'the request failed') from None
        except HTTPException, ValueError:
            raise OSError(errno.EIO, 'invalid URL or HTTP response') from None

    def _build_request(self, url: str, options: dict[str, str]) -> Request:
        parts = urlsplit(url)
        host = parts.netloc.rpartition('@')[2]
        if parts.username is not None:
            origin = f'{parts.scheme}://{host}'
            self.passwords.add_password(None, origin, unquote(parts.username), unquote(parts.password or ''))
        request = Request(parts._replace(netloc=host).geturl())
        if 'end_offset' in options:  # From #EXT-X-BYTERANGE. The end of an HTTP range is inclusive.
            request.add_header('Range', f'bytes={options["offset"]}-{int(options["end_offset"]) - 1}')
        return request
