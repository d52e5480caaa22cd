"""An MQTT broker, to which devices and LoRaWAN servers publish."""

import ssl
import time
from contextlib import closing
from itertools import zip_longest
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import Field, StringConstraints, field_validator

from app.core.schemas import Label
from app.features.sources.fetcher import Fetcher, ProviderFailed, ProviderRefused
from app.features.sources.providers.contract import Batch, Provider, secret
from app.formats.payloads.topics import Published, Translator

SAMPLE_SECONDS = 10.0
_CONNECT_SECONDS = 10
_BAD_LOGIN = (134, 135)

Topic = Annotated[
    str,
    StringConstraints(
        pattern=r"^((\+|[^/+#\x00-\x1f]*)/)*(\+|#|[^/+#\x00-\x1f]*)$", min_length=1, max_length=200
    ),
]


def _overlap(one: str, other: str) -> bool:
    """Whether some topic matches both filters."""
    for levels in zip_longest(one.split("/"), other.split("/")):
        if "#" in levels:
            return True
        if None in levels or ("+" not in levels and levels[0] != levels[1]):
            return False
    return True


class Mqtt(Provider):
    title = "The broker"

    kind: Literal["mqtt"] = "mqtt"
    url: Label = Field(description="mqtt://HOST:PORT, or mqtts:// for TLS.")
    topics: list[Topic] = Field(min_length=1, max_length=100, description="With + and #.")
    username: Label | None = None
    password: Label | None = secret("The user's password, or an API key.")
    ca: str | None = Field(
        None, max_length=20_000, description="A private authority's certificate, in PEM."
    )

    @field_validator("url")
    @classmethod
    def _broker(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("give the login as `username` and `password`, not in the address")
        try:
            parts = urlsplit(url)
            named = (parts.hostname or "").encode("idna") and parts.port != 0
            if parts.scheme in ("mqtt", "mqtts") and named and parts.path in ("", "/"):
                return url
        except ValueError:
            pass
        raise ValueError("write it like mqtt://host:1883 or mqtts://host:8883")

    @field_validator("ca")
    @classmethod
    def _certificate(cls, ca: str | None) -> str | None:
        if not ca:
            return None
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=ca)
        except (ssl.SSLError, TypeError):
            raise ValueError("give the text of a certificate in PEM") from None
        # A browser's line ends must not make it another authority, which would drop the password.
        return "\n".join(ca.strip().splitlines())

    def shared_with(self, other: Self) -> list[str]:
        if (self.address, self.username) != (other.address, other.username):
            return []
        return [one for one in self.topics if any(_overlap(one, x) for x in other.topics)]

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or (8883 if parts.scheme == "mqtts" else 1883)

    def sample(self, fetcher: Fetcher, now: float) -> Batch:
        """Listen until the first reading, in a session that leaves the source's own alone."""
        batch, translator, deadline = Batch(), Translator(), time.monotonic() + SAMPLE_SECONDS
        with closing(Subscription(self, session="")) as subscription:
            subscription.open()
            while not batch.readings and time.monotonic() < deadline:
                published = [one for one, _ in subscription.receive()]
                batch.readings.extend(translator.readings(published, time.time()))
        return batch


class Subscription:
    """A connection that only works when it is called, and acknowledges only when it is told to."""

    def __init__(self, broker: Mqtt, session: str) -> None:
        self._broker, self._subscribed = broker, False
        self.resumed = False  # whether the broker had kept the session, and so may have a queue
        self._inbox: list[tuple[Published, int]] = []
        self._refusal: ProviderFailed | None = None
        self.client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            session,
            clean_session=not session,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        if broker.username or broker.password:
            client.username_pw_set(broker.username or "", broker.password)

    def open(self) -> None:
        """Connect and subscribe. The broker keeps a named session, and queues its messages."""
        if urlsplit(self._broker.url).scheme == "mqtts":
            self.client.tls_set_context(ssl.create_default_context(cadata=self._broker.ca))
        try:
            self.client.connect(*self._broker.address, keepalive=30)
        except ssl.SSLCertVerificationError as error:
            cause = f"The broker's certificate is not trusted: {error.verify_message}."
            raise ProviderFailed(cause) from None
        except OSError as error:
            cause = f"The broker cannot be reached: {error.strerror or 'it does not answer'}."
            raise ProviderFailed(cause) from None
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not self._subscribed:
            if time.monotonic() > deadline:
                raise ProviderFailed("The broker does not answer.")
            self._work(0.2)

    def receive(self) -> list[tuple[Published, int]]:
        """Return what arrives within a moment, each with the number to acknowledge it by, or 0."""
        for waits in (0.2, *[0] * 1000):
            before = len(self._inbox)
            self._work(waits)
            if len(self._inbox) == before:
                break
        messages, self._inbox = self._inbox, []
        return messages

    def close(self) -> None:
        self.client.disconnect()
        if connection := self.client.socket():
            connection.close()
        # Without the circle through them, paho closes its own sockets at once.
        self.client.on_connect = self.client.on_subscribe = self.client.on_message = None

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        """Empty a retained message, and one of a topic that the source no longer has."""
        wanted = any(paho.topic_matches_sub(one, message.topic) for one in self._broker.topics)
        payload = bytes(message.payload) if wanted and not message.retain else b""
        number = message.mid if message.qos else 0
        published = Published(message.topic, payload, time.time(), repeated=bool(message.dup))
        self._inbox.append((published, number))

    def _work(self, seconds: float) -> None:
        lost = self.client.loop(seconds)
        if self._refusal:
            raise self._refusal
        if lost and not (self._inbox and self._subscribed):  # what has arrived is stored first
            raise ProviderFailed("The connection to the broker was lost.")

    def _on_connect(self, _client: Any, _data: Any, flags: Any, code: ReasonCode, _: Any) -> None:
        if not code.is_failure:
            self.resumed = flags.session_present
            self.client.subscribe([(topic, 1) for topic in self._broker.topics])
        elif code.value in _BAD_LOGIN:
            self._refusal = ProviderRefused("The broker refuses the login.")
        else:
            self._refusal = ProviderFailed(f"The broker refuses the connection: {code}.")

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, codes: Any, _: Any) -> None:
        self._subscribed = True
        for topic, code in zip(self._broker.topics, codes, strict=False):
            if code.is_failure:
                self._refusal = ProviderRefused(f"The broker refuses the topic {topic!r}.")
