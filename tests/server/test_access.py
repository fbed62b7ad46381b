import re

import pytest
from playwright.sync_api import expect

from app.storage.tokens import SCOPES
from app.web.application import PAGE_ROUTERS
from tests.server.setups import on_both_databases, on_postgres
from tests.support import FIXTURES

ADD = FIXTURES / "dumps/3.9-sm_80-add"
OPEN_TO_ALL = {"/api/v1/health", "/health", "/sign-in"}
# Written out here, apart from the product, so that a route which changes its scope fails this test.
NEEDS = {
    "POST /uploads": "upload",
    "PATCH /uploads/{}": "upload",
    "DELETE /uploads/{}": "upload",
    "POST /uploads/{}/files": "upload",
    "POST /examples": "upload",
    "PUT /kernels/{}/sources/{}": "upload",
    "DELETE /jobs/{}": "execute",
    "POST /compile": "execute",
    "POST /kernels/{}/bisect": "execute",
    "POST /kernels/{}/compile": "execute",
    "POST /kernels/{}/exact-links": "execute",
    "POST /kernels/{}/inputs": "execute",
    "POST /kernels/{}/profile": "execute",
    "POST /kernels/{}/reproduce": "execute",
    "POST /kernels/{}/tune": "execute",
    "POST /kernels/{}/trials": "execute",
    "POST /reproduce": "execute",
    "POST /uploads/{}/timings": "execute",
    "POST /kernels/{}/runs": "execute",
    "GET /runs/{}/values": "execute",  # It runs a program again.
    "POST /checks": "read",
    "POST /compile/colours": "read",
    "POST /compile/parameters": "read",
    "POST /kernels/{}/launch-plan": "read",
    "POST /kernels/{}/trials/offer": "read",
    "POST /kernels/{}/verdict": "read",
    "POST /layouts": "read",
    "POST /layouts/bank-conflicts": "read",
    "POST /layouts/conversion": "read",
    "POST /layouts/svg": "read",
    "POST /uploads/{}/analysis": "read",
    "POST /uploads/{}/verdicts": "read",
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_route_and_page_asks_for_its_scope(client, workspace):
    schema = client.get("/api/v1/openapi.json").json()
    routes = [(method.upper(), path) for path, methods in schema["paths"].items() for method in methods]
    routes += [
        ("GET", route.path) for router in PAGE_ROUTERS for route in router.routes if "GET" in route.methods
    ]
    tokens = {scope: workspace.store.tokens.create(scope, [scope]) for scope in SCOPES}
    assert len(routes) > 40
    wrong = []
    for method, pattern in routes:
        path = re.sub(r"\{.*?}", "1", pattern)
        name = f"{method} {re.sub(r'{.*?}', '{}', pattern.removeprefix('/api/v1'))}"
        needed = NEEDS.get(name, "read" if method == "GET" else "a scope in NEEDS")
        for scope, token in {None: None, "unknown": "ts_wrong", **tokens}.items():
            status = client.request(method, path, headers=bearer(token) if token else {}).status_code
            refusal = None if path in OPEN_TO_ALL or scope == needed else 403 if scope in SCOPES else 401
            if (status if status in (401, 403) else None) != refusal or status >= 500:
                wrong.append(f"{name} with {scope}: {status}")
    assert wrong == []


@pytest.mark.settings(token="the-single-token")
def test_the_single_token_allows_everything(client):
    refused = client.get("/api/v1/uploads")
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.get("/api/v1/caller", headers=bearer("the-single-token")).json()["scopes"] == list(SCOPES)


@on_both_databases
def test_a_revoked_token_ends_with_its_sign_ins_and_leaves_the_server_closed(client, workspace):
    token = workspace.store.tokens.create("laptop", ["read"])
    client.post("/sign-in", data={"token": token})
    assert client.get("/api/v1/caller").json() == {"name": "laptop", "scopes": ["read"]}
    workspace.store.tokens.revoke("laptop")
    assert client.get("/api/v1/uploads").status_code == 401
    assert client.get("/api/v1/uploads", headers=bearer(token)).status_code == 401


def test_tokens_from_the_command_line_are_stored_hashed(tritonscope, client, settings):
    token = tritonscope("token", "create", "ci", "--scope", "upload", "--scope", "read").stdout.strip()
    assert client.get("/api/v1/caller", headers=bearer(token)).json()["scopes"] == ["read", "upload"]
    assert not any(token.encode() in file.read_bytes() for file in settings.data.iterdir())
    assert tritonscope("token", "create", "ci", "--scope", "read").returncode == 2
    assert tritonscope("token", "revoke", "ci").returncode == 0
    assert re.match(r"ci +read,upload .* revoked", tritonscope("token", "list").stdout)


@pytest.mark.settings(token="t")
@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("/layout?shape=8", "/layout?shape=8"),
        ("//evil.example", "/"),
        ("/\\evil.example", "/"),
        ("https://e.example", "/"),
    ],
)
def test_signing_in_leads_only_to_own_pages(client, asked, given):
    reply = client.post("/sign-in", data={"token": "t", "next": asked}, follow_redirects=False)
    assert reply.headers["Location"] == given
    assert "HttpOnly" in reply.headers["Set-Cookie"]


@pytest.mark.settings(token="t", root_path="/tools/scope/")
def test_a_browser_signs_in_once_and_stays_under_the_prefix(page, server, client, upload):
    client.headers.update(bearer("t"))
    (kernel,) = upload(ADD)["kernels"]
    assert kernel["url"] == f"/tools/scope/kernels/{kernel['id']}"
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(kernel["url"])
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known here")
    page.get_by_label("Token").fill("t")
    page.keyboard.press("Enter")
    expect(page.get_by_text("tt.get_program_id").first).to_be_visible()
    page.get_by_role("link", name="tritonscope").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(f"{server}/layout#token=t")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert page.url.startswith(f"{server}/layout")
    assert [address for address in asked if not address.startswith((f"{server}/", "blob:", "data:"))] == []


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


@on_postgres
def test_a_browser_is_told_what_its_token_allows_and_when_it_ends(page, workspace, upload):
    posted, tokens = upload(ADD), workspace.store.tokens
    uploader, reader = tokens.create("ci", ["upload"]), tokens.create("<b>ann", ["read"])
    page.goto(posted["url"])
    sign_in(page, uploader)
    expect(page.get_by_role("alert")).to_contain_text("read scope. Yours, ci, has only upload.")
    expect(page.get_by_role("link", name="Go to the uploads")).to_have_count(0)
    page.get_by_role("link", name="Sign in with another token").click()
    sign_in(page, reader)

    expect(page.locator(".caller")).to_have_text("<b>ann read")
    expect(page.get_by_text("Pin and Delete are off")).to_be_visible()
    for name in ("Rename", "Pin", "Delete"):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_disabled()
    page.goto(posted["kernels"][0]["url"])
    expect(page.get_by_role("button", name="Edit", exact=True)).to_be_disabled()
    page.keyboard.press("e")
    expect(page.get_by_text("This needs a token with the execute scope.")).to_be_visible()
    page.goto("/")
    expect(page.get_by_text("Uploading is off. This needs a token with the upload scope")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.go_back().status == 401
    sign_in(page, reader)

    expect(page.locator("#list a").first).to_be_visible()
    tokens.revoke("<b>ann")
    page.get_by_label("Search all kernels by name").fill("add")
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("Authorization")
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, tokens.create("bo", SCOPES))
    expect(page.get_by_role("button", name="Choose files")).to_be_visible()


@pytest.mark.settings(token="t")
def test_a_link_into_the_api_leads_a_person_to_the_sign_in_page(client):
    reply = client.get("/api/v1/checks/a?format=markdown", headers={"Accept": "text/html,*/*"})
    assert (reply.status_code, 'value="/api/v1/checks/a?format=markdown"' in reply.text) == (401, True)
