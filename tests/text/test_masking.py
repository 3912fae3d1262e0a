"""Secrets are masked, and what only looks like one is left."""

import random
import string

import pytest

from memsync_pipeline.text.masking import mask, mask_json

# Invented. Those with a vendor's shape are put together here, so that no scanner takes this file for a leak.
SECRETS = [
    ("The database password is {} and it fails", "hunter2", "[secret]"),
    ("My wifi password for the guest network is {}.", "Tr0ub4dor&3", "[secret]"),
    ("She changed her password to {} yesterday", "BlueSky2024!", "[secret]"),
    ("Logs in with password {} on staging", "S3cretPass", "[secret]"),
    ('The passphrase is "{}".', "correct horse battery staple", "[secret]"),
    ("My password is {} and I cannot log in", "letmeinnow", "[secret]"),
    ("The wifi password's {}", "rainfall77", "[secret]"),
    ("The password we use is {}", "rainfall77", "[secret]"),
    ("Password for the test database: {}", "r4in-fall", "[secret]"),
    ("Password - {}", "Rainfall77", "[secret]"),
    ("My password is: {}", "birch", "[secret]"),
    ("Log in as ana / {} for now", "Winter2031!", "[secret]"),
    ("Type {} where it asks for a password", "Rain#fall7", "[secret]"),
    ("sshpass -p {} ssh build", "opensesame", "[secret]"),
    ("Her number's {}", "07700900456", "[phone]"),
    ("Try {}.", "415\u2013555\u20130132", "[phone]"),
    ("user: ana, password: {}", "swordfish", "[secret]"),
    ("export DB_PASSWORD={} and retry", "swordfish", "[secret]"),
    ('{{"client_secret": "{}", "retries": 3}}', "plainword", "[secret]"),
    ("Server=db;Pwd={};Database=shop", "abc", "[secret]"),
    ("My PIN is {}, sadly", "4821", "[secret]"),
    ("API key {} was revoked", "3f9a1c0b7d2e4f6a8b9c0d1e2f3a4b5c", "[secret]"),
    ("Use {} for the bucket", "AKIA" + "QWERTYUIOP123456", "[secret]"),
    ("It rejects {}.", "ghp_" + "a1b2c3d4" * 4, "[secret]"),
    ("It rejects {}.", "sk-" + "proj-abcdefghijklmnop1234", "[secret]"),
    ("It rejects {}.", "Zk8vQ2mXr4LpT9wYb3NcH7dF", "[secret]"),
    ("It rejects {}.", "q7Xk/Pm2RzT+vB9nLw4/Jc8HdY3sGf6AeU1oKi5N", "[secret]"),
    ("Authorization: Bearer {}", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbmEifQ.c2ln", "[secret]"),
    ("Authorization: Basic {}", "YW5hOm9wZW5zZXNhbWU=", "[secret]"),
    (
        "Key: {} (old)",
        "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIBOgIBAAJBAK\nj34\n-----END RSA PRIVATE KEY-----",
        "[secret]",
    ),
    ("postgres://{}@db.example.com:5432/shop is down", "ana:p@ss/w0rd", "[secret]"),
    ("https://example.com/a?access_token={}&page=2", "abc", "[secret]"),
    ("curl -s -u {} https://example.com", "ana:opensesame", "[secret]"),
    ("Card {} was declined", "4242 4242 4242 4242", "[card]"),
    ("Paid with {} 12/27", "5555-5555-5555-4444", "[card]"),
    ("Paid with {}.", "378282246310005", "[card]"),
    ("Write to {}.", "ana.o'neil+x@mail.example.co.uk", "[email]"),
    ("邮箱是{}谢谢", "ana@example.com", "[email]"),
    ("Try {} after five", "(415) 555-0132", "[phone]"),
    ("Try {}.", "415.555.0132", "[phone]"),
    ("Try {}.", "+44 20 7946 0958", "[phone]"),
    ("Try {}.", "06 39 98 12 34", "[phone]"),
    ("Try {}.", "07700 900123", "[phone]"),
    ("Call me back on {}", "4155550132", "[phone]"),
]
HARMLESS = [
    "Due 2026-04-01 10:30:00, or 01.04.2026, for 2019-2026; call on 2026-05-12",
    "Revenue was $1,234,567.89, or 1 234 567 890 yen, up +12.5% on 1775000000000",
    "Upgrade from 10.15.7.1024 to v2.10.3 on 192.168.100.200, with react@18.2.0 and logo@2x.png",
    "Ticket #4155550132, JIRA-1234567, order 112-1234567-1234567 and case 20260401",
    "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 of 41111111-1111-1111-a456-426614174000",
    "The password is wrong, the token expired, and the password reset link is broken",
    "It says that my password is incorrect. The password was changed, but the old password is required.",
    "Forgot my password: it does not work. The secret is patience. max_tokens=4096",
    "AbstractSingletonProxyFactoryBean2 in src/main/java/com/Example/XMLHttpRequestV2Handler fails",
    "git@example.com:acme/shop.git and https://example.com:8080/@ana/Some-Long-Article-Title-2026",
    "The password's wrong on Windows11 and iPhone15, login fails with OAuth2! Password - forgotten. See shop#4211",
    "Sales rose in 2019\u20132026, and the password will be reset",
    "Basic training starts; the bearer of-bad-news came",
]


@pytest.mark.parametrize(("sentence", "secret", "marker"), SECRETS)
def test_a_secret_is_masked_and_its_sentence_stays(sentence, secret, marker):
    assert mask(sentence.format(secret)) == sentence.format(marker)


@pytest.mark.parametrize("text", HARMLESS)
def test_dates_amounts_versions_and_ids_stay(text):
    assert mask(text) == text


def test_masking_twice_changes_nothing():
    rng = random.Random(1)
    parts = [part for sentence, secret, _ in SECRETS for part in (secret, *sentence.split())] + list(string.punctuation)
    for _ in range(1000):
        masked = mask(rng.choice(["", " "]).join(rng.choices(parts, k=6)))
        assert mask(masked) == masked


def test_json_is_masked_by_its_values_and_by_their_names():
    given = {"plan": "pro", "seats": 3, "contact": ["ana@example.com"], "auth": {"apiKey": "x", "phone": 4155550132}}
    assert mask_json(given) == given | {"contact": ["[email]"], "auth": {"apiKey": "[secret]", "phone": "[phone]"}}
