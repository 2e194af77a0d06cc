"""HLS streams, from HTTPS servers that the tests run on loopback."""

import ssl
import subprocess
import warnings
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which
from threading import Event, Thread, Timer
from types import SimpleNamespace

import av
import numpy as np
import pytest

from pseudoformer_mm import UserError
from pseudoformer_mm.video.live import LiveSource, get_protocol_options

pytestmark = pytest.mark.skipif(not which('openssl'), reason='needs openssl, to make a certificate')

FRAME_COUNT = 30
SPEC = SimpleNamespace(resize=lambda width, height: (48, 32), resample=None)


def create_certificate(directory):
    key, certificate = directory / 'key.pem', directory / 'certificate.pem'
    command = 'openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1'
    subprocess.run([*command.split(), '-keyout', key, '-out', certificate], check=True, capture_output=True)
    return certificate, key


@pytest.fixture(scope='module')
def trusted_certificate(tmp_path_factory):
    return create_certificate(tmp_path_factory.mktemp('trusted'))


@pytest.fixture(autouse=True)
def configure_client(monkeypatch, trusted_certificate):
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    monkeypatch.setenv('SSL_CERT_FILE', str(trusted_certificate[0]))


@pytest.fixture
def start_server(tmp_path, trusted_certificate):
    """Serves ``tmp_path`` and returns the base URL. ``/old/PATH`` redirects to ``/PATH``, for playlists only.

    The redirect sets a cookie, without which no path under ``/private`` is served.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = tmp_path / self.path.lstrip('/').partition('?')[0]
            credentials = self.server.credentials
            if credentials and self.headers['Authorization'] != f'Basic {b64encode(credentials).decode()}':
                self.reply(401, headers={'WWW-Authenticate': 'Basic realm="camera"'})
            elif self.path.startswith('/old/') and self.path.endswith('.m3u8'):
                self.reply(302, headers={'Location': self.path.removeprefix('/old'), 'Set-Cookie': 'key=1; Path=/'})
            elif self.path.startswith('/private/') and self.headers['Cookie'] != 'key=1':
                self.reply(403)
            elif not path.is_file():
                self.reply(404)
            elif (byte_range := self.headers['Range']) and not byte_range.endswith('-'):
                first, last = map(int, byte_range.removeprefix('bytes=').split('-'))
                self.reply(206, path.read_bytes()[first : last + 1])
            else:
                self.reply(200, path.read_bytes())

        def reply(self, status, body=b'', headers=None):
            self.send_response(status)
            for name, value in {'Content-Length': len(body), **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def start(certificate=trusted_certificate, credentials=None):
        server = stack.enter_context(ThreadingHTTPServer(('127.0.0.1', 0), Handler))
        server.credentials = credentials
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return f'{"https" if certificate else "http"}://127.0.0.1:{server.server_port}'

    with ExitStack() as stack:
        yield start


def write_playlist(directory, **options):
    """Writes ``live.m3u8``, with three segments of one second."""
    path = directory / 'live.m3u8'
    with av.open(str(path), 'w', 'hls', container_options={'hls_time': '1', **options}) as container:
        stream = container.add_stream('libx264', 10)
        stream.cctx.width, stream.cctx.height, stream.cctx.gop_size = 48, 32, 10
        for index in range(FRAME_COUNT):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), index, np.uint8), 'rgb24')))
        container.mux(stream.encode())
    return path


def read_start_times(url):
    return [frame.start for _, frames in LiveSource(url, SPEC, None, Event()) for frame in frames]


def assert_plays_every_frame(url):
    assert read_start_times(url) == pytest.approx(np.arange(FRAME_COUNT) / 10)


@pytest.mark.parametrize('options', [{}, {'hls_segment_type': 'fmp4'}, {'hls_flags': 'single_file'}], ids=str)
def test_segments_from_a_trusted_server_are_played(tmp_path, start_server, options):
    write_playlist(tmp_path, **options)
    with warnings.catch_warnings(record=True) as caught:
        assert_plays_every_frame(f'{start_server()}/live.m3u8?token=1')
    assert [str(warning.message) for warning in caught] == []


def test_plain_http_is_played_without_warnings(tmp_path, start_server):
    write_playlist(tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        assert_plays_every_frame(f'{start_server(certificate=None)}/live.m3u8')
    assert [str(warning.message) for warning in caught] == []


def test_segment_uris_are_relative_to_the_redirected_playlist(tmp_path, start_server):
    write_playlist(tmp_path, hls_segment_type='fmp4')
    assert_plays_every_frame(f'{start_server()}/old/live.m3u8')


def test_cookies_are_sent_for_segments(tmp_path, start_server):
    (tmp_path / 'private').mkdir()
    write_playlist(tmp_path / 'private')
    assert_plays_every_frame(f'{start_server()}/old/private/live.m3u8')


def test_the_password_is_sent_for_segments_and_never_reported(tmp_path, start_server):
    write_playlist(tmp_path)
    base_url = start_server(credentials=b'me:hunter@2')
    assert_plays_every_frame(base_url.replace('//', '//me:hunter%402@') + '/live.m3u8')
    with pytest.raises(UserError, match='401') as caught:
        read_start_times(base_url.replace('//', '//me:hunter3@') + '/live.m3u8')
    assert 'hunter' not in str(caught.value)


def test_segments_from_an_untrusted_server_are_rejected(tmp_path, start_server):
    write_playlist(tmp_path, hls_base_url=f'{start_server(create_certificate(tmp_path))}/')
    with pytest.raises(UserError, match='certificate verify failed'):
        read_start_times(f'{start_server()}/live.m3u8')


def test_a_playlist_cannot_refer_to_a_local_file(tmp_path, start_server):
    write_playlist(tmp_path, hls_base_url=f'{tmp_path.as_uri()}/')
    with pytest.raises(UserError, match='the stream'):
        read_start_times(f'{start_server()}/live.m3u8')


def test_a_missing_segment_fails_the_connection(tmp_path, start_server):
    write_playlist(tmp_path)
    (tmp_path / 'live1.ts').unlink()
    with pytest.raises(UserError, match='server returned 404'):
        read_start_times(f'{start_server()}/live.m3u8')


@pytest.mark.filterwarnings('ignore:Lost the stream')
def test_a_live_playlist_is_reloaded(tmp_path, start_server):
    complete_playlist = write_playlist(tmp_path)
    growing_playlist = tmp_path / 'growing.m3u8'
    growing_playlist.write_text(complete_playlist.read_text().partition('live0.ts')[0] + 'live0.ts\n')
    url = f'{start_server()}/growing.m3u8'
    Timer(0.5, complete_playlist.replace, [growing_playlist]).start()
    _, frames = next(iter(LiveSource(url, SPEC, None, Event())))
    assert len(list(frames)) == FRAME_COUNT


def test_encrypted_segments_give_a_plain_error(tmp_path, start_server):
    playlist = write_playlist(tmp_path)
    (tmp_path / 'aes.key').write_bytes(bytes(16))
    playlist.write_text(playlist.read_text().replace('#EXTINF', '#EXT-X-KEY:METHOD=AES-128,URI="aes.key"\n#EXTINF', 1))
    with pytest.raises(UserError, match='encrypted'):
        read_start_times(f'{start_server()}/live.m3u8')


@pytest.mark.parametrize(
    'url, expected',
    [
        ('/dev/video0', set()),
        ('udp://127.0.0.1:1', set()),
        ('rtsp://127.0.0.1/live', {'rtsp_flags'}),
        ('rtsps://127.0.0.1/live', {'rtsp_flags', 'tls_verify', 'ca_file'}),
        ('https://127.0.0.1/live.ts', {'tls_verify', 'ca_file'}),
    ],
)
def test_each_scheme_gets_only_its_own_options(url, expected):
    assert get_protocol_options(url).keys() == expected
