"""Builds fake secrets at run time, so that no scanner finds one in the repository.

The shapes are written out here apart from the package's own table, so they can disagree with it.
"""

import base64
import json
import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "h": "0123456789abcdef",
    "d": string.digits,
    "l": string.ascii_lowercase + string.digits,
    "C": string.ascii_uppercase + "234567",
    "L": string.ascii_letters,
    "p": string.ascii_letters + string.digits + "!#%*+^_-",
}
UUID = "<h8>-<h4>-<h4>-<h4>-<h12>"
# `<a36>` stands for 36 characters of alphabet `a`.
SHAPES = dict(
    row.split("=", 1)
    for row in f"""
anthropic-key=sk-ant-api03-<u93>AA openrouter-key=sk-or-v1-<h64> openai-key=sk-proj-<u156>
langfuse-key=sk-lf-{UUID} api-key=sk-<h32> google-api-key=AIzaSy<u33> groq-key=gsk_<a52>
xai-key=xai-<a80> perplexity-key=pplx-<a48> cerebras-key=csk-<l48> fireworks-key=fw_<a24>
together-key=tgp_v1_<u43> nvidia-key=nvapi-<u64> huggingface-token=hf_<L34>
replicate-token=r8_<a37> bedrock-key=ABSK<b128> anyscale-key=esecret_<l26> voyage-key=pa-<u43>
jina-key=jina_<u60> pinecone-key=pcsk_<a6>_<a63> langsmith-key=lsv2_pt_<h32>_<h10>
llamacloud-key=llx-<a48> tavily-key=tvly-dev-<a32> firecrawl-key=fc-<h32> elevenlabs-key=sk_<h48>
wandb-key=wandb_v1_<a77> runpod-key=rpa_<a46> reflexio-key=rflx-<a40> aws-access-key=AKIA<C16>
aws-session-token=IQoJb3JpZ2lu<b400> amazon-mws-token=amzn.mws.{UUID}
google-oauth-secret=GOCSPX-<u28> google-oauth-token=ya29.<u160> google-refresh-token=1//0<u99>
alibaba-access-key=LTAI<a20> tencent-secret-id=AKID<a32> yandex-key=AQVN<u36>
digitalocean-token=dop_v1_<h64> cloudflare-token=cfut_<a48> cloudflare-origin-key=v1.0-<h24>-<h146>
heroku-key=HRKU-<u60> fly-token=fm2_<b200> vercel-token=vcp_<a56>
vercel-blob-token=vercel_blob_rw_<a16>_<a30> netlify-token=nfp_<a36> render-key=rnd_<a28>
supabase-key=sbp_<h40> planetscale-token=pscale_tkn_<u43> neon-key=napi_<l64>
aiven-password=AVNS_<u19> databricks-token=dapi<h32> tailscale-key=tskey-auth-<a12>-<a32>
openshift-token=sha256~<u43> pulumi-token=pul-<h40> vault-token=hvs.<u95>
doppler-token=dp.st.dev.<a43> 1password-token=ops_eyJ<b300>
1password-secret-key=A3-<C6>-<C6>-<C5>-<C5>-<C5>-<C5> age-key=AGE-SECRET-KEY-1<C58>
github-token=ghp_<a36> github-fine-grained-token=github_pat_<a22>_<a59> gitlab-token=glpat-<u20>
bitbucket-password=ATBB<a32> atlassian-token=ATATT3<u177>=<C8> sourcegraph-token=sgp_<h16>_<h40>
circleci-token=CCIPAT_<a22>_<h40> buildkite-token=bkua_<h40> sonar-token=squ_<h40>
prefect-key=pnu_<a36> npm-token=npm_<a36> pypi-token=pypi-AgEIcHlwaS5vcmc<u150>
rubygems-key=rubygems_<h48> crates-token=cio<a32> nuget-key=oy2<l43> docker-token=dckr_pat_<u27>
artifactory-token=AKCp<a69> clojars-token=CLOJARS_<h60> slack-token=xoxb-<d12>-<d13>-<a24>
slack-cookie=xoxd-<b90> sendgrid-key=SG.<u22>.<u43> mailgun-key=key-<h32>
brevo-key=xkeysib-<h64>-<a16> resend-key=re_<a8>_<a24> twilio-key=SK<h32> meta-token=EAA<a180>
stripe-key=sk_live_<a99> webhook-secret=whsec_<a32> square-token=sq0atp-<u22>
braintree-token=access_token$production$<l16>$<h32> shopify-token=shpat_<h32>
razorpay-key=rzp_live_<a14> paddle-key=pdl_live_apikey_<l26>_<a22>_<a3>
flutterwave-key=FLWSECK-<h32>-X plaid-token=access-production-{UUID} easypost-key=EZAK<a54>
shippo-token=shippo_live_<h40> duffel-token=duffel_live_<u43> sentry-token=sntryu_<h64>
grafana-token=glsa_<a32>_<h8> newrelic-key=NRAK-<C27> dynatrace-token=dt0c01.<C24>.<C64>
posthog-key=phx_<a47> postman-key=PMAK-<h24>-<h34> linear-key=lin_api_<a40> notion-token=ntn_<a46>
figma-token=figd_<u40> airtable-token=pat<a14>.<h64> hubspot-token=pat-na1-{UUID}
dropbox-token=sl.<u140> mapbox-token=sk.eyJ<u60>.<u22> contentful-token=CFPAT-<u43>
typeform-token=tfp_<u59> readme-key=rdme_<l70> apify-token=apify_api_<a36>
jwt=eyJ<u33>.eyJ<u80>.<u43> telegram-token=<d10>:AA<u33> terraform-token=<a14>.atlasv1.<a67>
azure-client-secret=<a3>8Q~<a34> azure-key=<a52>JQQJ99<a26> mailchimp-key=<h32>-us<d2>
discord-token=M<a25>.G<a5>.<a38> brave-key=BSA<a28> mongodb-atlas-secret=mdb_sa_sk_<u40>
cockroach-key=CCDB1_<a22>_<a40> astra-token=AstraCS:<a24>:<h64> elastic-key=essu_<b90>==
deno-token=ddp_<a36> scalingo-token=tk-us-<u48> docker-swarm-token=SWMTKN-1-<l50>-<l25>
harness-token=pat.<u22>.<a24>.<a20> octopus-key=API-<C26> infracost-key=ico-<a32>
cloudsmith-key=csa_<h30><a6> mailersend-token=mlsn.<h64> onesignal-key=os_v2_app_<l103>
polar-token=polar_oat_<a43> adobe-secret=p8e-<a32> frameio-token=fio-u-<u64>
maxmind-key=<a6>_<a29>_mmk
""".split()
)
# Where a key that has a known form may turn up. § is the secret.
ANYWHERE = [
    "§",
    "FOO=§\n",
    'export THING="§"\r\n',
    "here is my key: §. Please use it",
    '{"x": "§", "y": 1}',
    '{"log": "first line\\n§\\nnext"}',
    "client = Client('§')",
    "  - §  # a comment",
    "<item>§</item>",
    "GET /v1/items?k=§&page=2 HTTP/1.1",
    "redirect=%2Fcb%3Fk%3D§%26x",
    "\x1b[1;31m§\x1b[0m",
    "密钥是§。",
    "+VALUE = `§`",
    "| name | § |",
    "src/a.py:12:    use(§)",
]
# Surroundings that make a secret of a value with no form of its own.
NAMED = [
    "MISTRAL_API_KEY=§\n",
    "\ufeffAPI_TOKEN=§\r\nDEBUG=1\r\n",
    "export AWS_SECRET_ACCESS_KEY='§'",
    "aws_secret_access_key = §\n",
    "SECRET_KEY_BASE=§ # rails",
    "STORAGE_KEY=§",
    "auth:\n  client_secret: §\n  scope: all\n",
    '  apiKey: "§",',
    '{"access_token":"§","expires_in":3600}',
    '"{\\"refresh_token\\": \\"§\\"}"',
    "const authToken = '§';",
    'api_key: str = "§"',
    'apiKey := "§"',
    'private static final String API_SECRET = "§";',
    "'secret' => '§',",
    'os.environ["COHERE_API_KEY"] = "§"',
    'os.getenv("SERVICE_TOKEN", "§")',
    'Client(api_key="§", timeout=3)',
    'builder.setAccessToken("§")',
    'SIGNING_SECRET = (\n    "§"\n)',
    "        - name: SERVICE_TOKEN\n          value: §\n",
    '<add key="ApiKey" value="§" />',
    "<clientSecret>§</clientSecret>",
    "ENV APP_SECRET §",
    '#define API_KEY "§"',
    "deploy --token § --force",
    "deploy --api-key=§",
    "docker run -e HF_TOKEN=§ image",
    "curl -H 'Authorization: Bearer §' https://api.test/",
    'curl -H "X-Api-Key: §" https://api.test/',
    "> authorization: token §\r\n",
    "https://api.test/v1?api_key=§&q=1",
    "//registry.test/:_authToken=§",
    "AccountName=a;AccountKey=§;EndpointSuffix=core",
    "my api key is §.",
    "**API key:** `§`",
    "api_key:\n  §\n",
    "Set-Cookie: sessionid=§; Path=/",
]
NAMELESS_SHAPES = ["<a32>", "<h32>", "<h64>", "<u43>", "<b40>", "<b43>=", "<l24>", "<a20>", UUID]
PASSWORD_PLACES = [
    "DB_PASSWORD=§\n",
    "PGPASSWORD=§ psql -h db",
    "SMTP_PASS='§'",
    "db:\n  password: §\n",
    '{"user": "bob", "password": "§"}',
    'connect(host="db", passwd="§")',
    "spring.datasource.password=§\n",
    "password = §\n",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "<password>§</password>",
    "postgres://app:§@db.internal:5432/app",
    "REDIS_URL=redis://:§@cache:6379/0",
    "machine host.test login bob password §\n",
    "curl -u bob:§ https://api.test/",
    "mysql -u root -p§ shop",
    "CREATE USER bob IDENTIFIED BY '§';",
    "ALTER ROLE bob WITH PASSWORD '§';",
    "the password is § for now",
]
PASSWORD_SHAPES = ["<a16>", "<L1><p18><a1>", "Winter<d4>!", "tr0ub4dor<d2>", "<h24>", "Xy<d3>@<a6>"]


def fill(shape, rng):
    return re.sub(
        r"<(\w)(\d+)>", lambda m: "".join(rng.choices(ALPHABETS[m[1]], k=int(m[2]))), shape
    )


def fake(kind, seed=0):
    return fill(SHAPES[kind], random.Random(seed))


def key_body(rng, size=1190):
    body = base64.b64encode(rng.randbytes(size)).decode()
    return [body[at : at + 64] for at in range(0, len(body), 64)]


def pem(body, label="RSA ", newline="\n"):
    title = f"{label}PRIVATE" + " KEY-----"
    return newline.join([f"-----BEGIN {title}", *body, f"-----END {title}", ""])


def key_texts(body):
    """One private key, as it appears in files and in the output of tools."""
    lines = pem(body).splitlines()
    return [
        pem(body),
        pem(body, "OPENSSH ", "\r\n"),
        pem(["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B2C3D4E5F6071", "", *body]),
        pem(body, "", " "),
        json.dumps({"type": "service_account", "private_key": pem(body, "")}),
        "tls:\n  key: |\n" + "".join(f"    {line}\n" for line in lines),
        "".join(f"+{line}\n" for line in lines),
        "".join(f"{n:6}\t{line}\n" for n, line in enumerate(lines, 1)),
        "".join(f"certs/id:{n}:{line}\n" for n, line in enumerate(lines, 1)),
        "KEY = (\n" + "".join(f'    "{line}\\n"\n' for line in lines) + ")\n",
        f'KEY="{pem(body).strip()}"\n',
        "\n".join(lines[:-1]),
    ]


def cases(seed, rounds=1):
    """Yield (group, text, the strings that must not survive)."""
    rng = random.Random(seed)
    for _ in range(rounds):
        for group, shapes, places in (
            ("known forms", SHAPES.values(), ANYWHERE),
            ("named values", NAMELESS_SHAPES, NAMED),
            ("passwords", PASSWORD_SHAPES, PASSWORD_PLACES),
        ):
            for shape in shapes:
                for place in places:
                    secret = fill(shape, rng)
                    yield group, place.replace("§", secret), [secret]
        body = key_body(rng, rng.randrange(100, 2400))
        for text in key_texts(body):
            yield "private keys", text, body


def leaks(secrets, redacted):
    """Whether any eight characters in a row of a secret are left."""
    rest = re.sub(r"\[REDACTED:[\w-]+:\w+\]", "\0", redacted)
    return any(
        secret[at : at + 8] in rest
        for secret in secrets
        if len(secret) > 3
        for at in range(max(1, len(secret) - 7))
    )
