"""Secrets that are known by their form alone: a table of vendors' prefixes and what follows.

Lengths are looser than the vendors' current ones, which change without notice. What follows a
prefix or a landmark must start with a character class, which the scanner uses to skip near misses.
"""

_A = "[A-Za-z0-9]"
_U = "[A-Za-z0-9_-]"  # base64url
_B = "[A-Za-z0-9+/=]"  # base64
_H = "[0-9a-f]"
_D = "[A-Za-z0-9_.-]"
_UUID = "[0-9a-f]{8}-[0-9a-f-]{27}"

# Kind, prefixes (split at spaces), and the rest. Where two rows match, the earlier names the kind.
FORMATS: tuple[tuple[str, str, str], ...] = (
    # Models
    ("anthropic-key", "sk-ant-", _U + "{24,}"),
    ("openrouter-key", "sk-or-", _U + "{32,}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin- sk-None-", _U + "{20,}"),
    ("langfuse-key", "sk-lf-", _UUID),
    ("api-key", "sk-", _U + "{20,}"),  # also DeepSeek, Moonshot, DashScope and most gateways
    ("google-api-key", "AIza", _U + "{33,39}"),
    ("google-api-key", "AQ.Ab", _U + "{40,}"),
    ("groq-key", "gsk_", _A + "{40,}"),
    ("xai-key", "xai-", _U + "{40,}"),
    ("perplexity-key", "pplx-", _A + "{40,}"),
    ("cerebras-key", "csk-", _A + "{40,}"),
    ("fireworks-key", "fw_", _A + "{20,}"),
    ("together-key", "tgp_v1_", _U + "{36,}"),
    ("nvidia-key", "nvapi-", _U + "{40,}"),
    ("huggingface-token", "hf_ api_org_", _A + "{30,}"),
    ("replicate-token", "r8_", _A + "{34,}"),
    ("bedrock-key", "ABSK bedrock-api-key-", _B + "{80,}"),
    ("anyscale-key", "esecret_", _A + "{20,}"),
    ("voyage-key", "pa-", _U + "{43}"),
    ("jina-key", "jina_", _U + "{50,}"),
    ("pinecone-key", "pcsk_", _U + "{40,}"),
    ("langsmith-key", "lsv2_pt_ lsv2_sk_", _U + "{32,}"),
    ("llamacloud-key", "llx-", _A + "{40,}"),
    ("tavily-key", "tvly-", _U + "{28,}"),
    ("firecrawl-key", "fc-", _H + "{32}"),
    ("elevenlabs-key", "sk_", _H + "{48}"),
    ("wandb-key", "wandb_v1_", _U + "{40,}"),
    ("runpod-key", "rpa_", _A + "{40,}"),
    ("brave-key", "BSA", _U + "{28}(?![_+/=-])"),
    ("reflexio-key", "rflx-", _U + "{20,}"),
    # Clouds and hosting
    ("aws-access-key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}"),
    ("aws-access-key", "A3T", "[A-Z0-9]{17}"),
    ("aws-session-token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", _B + "{80,}"),
    ("amazon-mws-token", "amzn.mws.", _UUID),
    ("google-oauth-secret", "GOCSPX-", _U + "{24,}"),
    ("google-oauth-token", "ya29.", _D + "{29,}" + _U),
    ("google-refresh-token", "1//0", _U + "{40,}"),
    ("alibaba-access-key", "LTAI", _A + "{12,24}"),
    ("tencent-secret-id", "AKID", _A + "{32}"),
    ("yandex-key", "AQVN", _U + "{35,38}"),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", _H + "{60,}"),
    ("cloudflare-token", "cfut_ cfat_ cfk_", _A + "{40,}"),
    ("cloudflare-origin-key", "v1.0-", _H + "{24}-" + _H + "{100,}"),
    ("heroku-key", "HRKU-", _U + "{36,}"),
    ("fly-token", "fo1_ fm1a_ fm1r_ fm2_", "[A-Za-z0-9+/=_-]{40,}"),
    ("vercel-token", "vck_ vcp_ vci_ vca_ vcr_", _U + "{24,}"),
    ("vercel-blob-token", "vercel_blob_rw_", _U + "{30,}"),
    ("netlify-token", "nfp_ nfc_ nfo_ nfu_", _A + "{34,}"),
    ("render-key", "rnd_", _A + "{26,}"),
    ("supabase-key", "sbp_ sb_secret_", _U + "{28,}"),
    (
        "planetscale-token",
        "pscale_tkn_ pscale_pw_ pscale_oauth_",
        "[A-Za-z0-9_.=-]{29,}[A-Za-z0-9_=-]",
    ),
    ("neon-key", "napi_", _A + "{60,}"),
    ("mongodb-atlas-secret", "mdb_sa_sk_", _U + "{36,}"),
    ("cockroach-key", "CCDB1_", _U + "{50,}"),
    ("astra-token", "AstraCS:", "[A-Za-z0-9:]{20,}"),
    ("elastic-key", "essu_", "[A-Za-z0-9+/=_-]{60,}"),
    ("deno-token", "ddp_ ddo_", _A + "{36,}"),
    ("scalingo-token", "tk-us-", _U + "{48}"),
    ("docker-swarm-token", "SWMTKN-1- SWMKEY-1-", "[A-Za-z0-9+/-]{40,}"),
    ("aiven-password", "AVNS_", _U + "{16,}"),
    ("databricks-token", "dapi", _H + "{32}(?:-[0-9])?"),
    ("tailscale-key", "tskey-", _U + "{24,}"),
    ("openshift-token", "sha256~", _U + "{43}"),
    ("pulumi-token", "pul-", _H + "{40}"),
    ("vault-token", "hvs. hvb. hvr.", _U + "{24,}"),
    ("doppler-token", "dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit.", _D + "{39,}" + _A),
    ("1password-token", "ops_eyJ", "[A-Za-z0-9+/=_-]{60,}"),
    ("1password-secret-key", "A3-", "[A-Z0-9]{6}-[A-Z0-9-]{29,30}"),
    ("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    # Code hosts and CI
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _A + "{30,}"),
    ("github-token", "ghs_", "[0-9]{1,}_" + _D + "{30,}" + _U),  # an app's id, then a JWT
    ("github-fine-grained-token", "github_pat_", "[A-Za-z0-9_]{40,}"),
    (
        "gitlab-token",
        "glpat- gldt- glrt- glrtr- glptt- glft- glcbt- gloas- glsoat- glimt- glagent- glffct- "
        "glwt- GR1348941",
        _U + r"{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9}|\.[0-9a-z]{9})?",
    ),
    ("bitbucket-password", "ATBB", _U + "{28,}"),
    ("atlassian-token", "ATATT3 ATCTT3", "[A-Za-z0-9_=-]{60,}"),
    ("sourcegraph-token", "sgp_", _U + "{40,}"),
    ("circleci-token", "CCIPAT_ CCIPRJ_", _U + "{40,}"),
    ("buildkite-token", "bkua_ bkaa_ bkaj_ bkar_ bkct_ bkpt_ bkpat_", _D + "{39,}" + _U),
    ("harness-token", "pat. sat.", _U + r"{22}\." + _A + r"{24}\." + _A + "{20}"),
    ("octopus-key", "API-", "[A-Z0-9]{26,32}"),
    ("infracost-key", "ico-", _A + "{32}"),
    ("sonar-token", "squ_ sqp_ sqa_", _H + "{40}"),
    ("prefect-key", "pnu_ pnb_", _A + "{36}"),
    # Package registries
    ("npm-token", "npm_", _A + "{34,}"),
    ("pypi-token", "pypi-AgE", _U + "{40,}"),
    ("rubygems-key", "rubygems_", _H + "{48}"),
    ("crates-token", "cio", _A + "{32}"),
    ("nuget-key", "oy2", "[a-z0-9]{43}"),
    ("docker-token", "dckr_pat_ dckr_oat_", _U + "{24,}"),
    ("artifactory-token", "AKCp cmVmd", _A + "{50,}"),
    ("cloudsmith-key", "csa_", _A + "{36}"),
    ("clojars-token", "CLOJARS_", _A + "{60}"),
    # Chat and mail
    ("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxe- xapp- xwfp-", _U + "{20,}"),
    ("slack-cookie", "xoxd-", "[A-Za-z0-9%+/=_-]{40,}"),
    ("sendgrid-key", "SG.", _U + r"{20,24}\." + _U + "{40,}"),
    ("mailgun-key", "key-", _H + "{32}"),
    ("brevo-key", "xkeysib- xsmtpsib-", _U + "{64,}"),
    ("resend-key", "re_", _A + "{8}_" + _A + "{24}"),
    ("mailersend-token", "mlsn.", _A + "{30,}"),
    ("onesignal-key", "os_v2_app_ os_v2_org_", _A + "{90,}"),
    ("twilio-key", "SK", "[0-9a-fA-F]{32}"),
    ("meta-token", "EAA", "[A-Za-z0-9]{90,400}(?![+/=])"),
    # Payments and commerce
    ("stripe-key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", _A + "{16,}"),
    ("webhook-secret", "whsec_", _B + "{24,}"),
    ("square-token", "sq0atp- sq0csp-", _U + "{22,}"),
    ("square-token", "EAAA", _U + "{60}(?![_+/=-])"),
    ("polar-token", "polar_pat_ polar_oat_ polar_at_", _U + "{20,}"),
    ("braintree-token", "access_token$production$", r"[a-z0-9]{16}\$" + _H + "{32}"),
    ("shopify-token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32,}"),
    ("razorpay-key", "rzp_live_", _A + "{14,}"),
    ("paddle-key", "pdl_live_apikey_ pdl_sdbx_apikey_", _U + "{40,}"),
    ("flutterwave-key", "FLWSECK- FLWSECK_TEST-", _H + "{32}-X"),
    ("plaid-token", "access-production- access-development- access-sandbox-", _UUID),
    ("easypost-key", "EZAK EZTK", _A + "{54}"),
    ("shippo-token", "shippo_live_ shippo_test_", _A + "{40}"),
    ("duffel-token", "duffel_live_ duffel_test_", _U + "{43}"),
    # Monitoring and other services
    ("sentry-token", "sntrys_ sntryu_", "[A-Za-z0-9+/=_]{40,}"),
    ("grafana-token", "glsa_ glc_ eyJrIjoi", "[A-Za-z0-9+/=_]{32,}"),
    ("newrelic-key", "NRAK- NRII- NRAA-", _U + "{27,}"),
    ("dynatrace-token", "dt0c01.", _A + r"{24}\." + _A + "{64}"),
    ("posthog-key", "phx_", _U + "{40,}"),
    ("postman-key", "PMAK-", _H + "{24}-" + _H + "{34}"),
    ("linear-key", "lin_api_ lin_oauth_", _A + "{36,}"),
    ("notion-token", "ntn_ secret_", _A + "{43,50}"),
    ("figma-token", "figd_", _U + "{36,}"),
    ("airtable-token", "pat", _A + r"{14}\." + _H + "{64}"),
    ("hubspot-token", "pat-na1- pat-na2- pat-eu1-", _UUID),
    ("dropbox-token", "sl.", _D + "{120,}" + _U),
    ("mapbox-token", "sk.eyJ", _U + r"{20,1024}+\." + _U + "{20,}"),
    ("contentful-token", "CFPAT-", _U + "{40,}"),
    ("typeform-token", "tfp_", _U + "{40,}"),
    ("readme-key", "rdme_", "[a-z0-9]{70}"),
    ("adobe-secret", "p8e-", _U + "{32}"),
    ("frameio-token", "fio-u-", "[A-Za-z0-9_=-]{64}"),
    ("apify-token", "apify_api_", _A + "{32,}"),
    ("jwt", "eyJ", _U + r"{8,2048}+={0,2}\.[A-Za-z0-9_=-]*+\." + _U + rf"{{8,}}(?:\.{_U}{{16,}})*"),
    # A whole PEM file in base64, as in Kubernetes.
    ("private-key", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk LS0tLS1CRUdJTiBQUklWQVRFIEtFW", _B + "+"),
    ("private-key", "LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFW LS0tLS1CRUdJTiBPUEVOU1NIIFBSSV", _B + "+"),
    ("private-key", "LS0tLS1CRUdJTiBQR1AgUFJJVkFURS LS0tLS1CRUdJTiBFTkNSWVBURUQgUFJJ", _B + "+"),
)

# Secrets whose landmark is not their start: kind, landmark, what precedes it within the secret
# (None if the landmark is no part of it), and what follows.
LANDMARKS: tuple[tuple[str, str, str | None, str], ...] = (
    ("slack-webhook", "hooks.slack.com/services/", None, "[A-Za-z0-9/]{30,}"),
    ("slack-webhook", "hooks.slack.com/workflows/", None, "[A-Za-z0-9/]{30,}"),
    ("slack-webhook", "hooks.slack.com/triggers/", None, "[A-Za-z0-9/]{30,}"),
    ("discord-webhook", ".com/api/webhooks/", None, "[0-9]{15,22}/" + _U + "{40,}"),
    ("teams-webhook", "webhook.office.com/webhookb2/", None, "[A-Za-z0-9@/_-]{80,}"),
    ("telegram-token", ":AA", "[0-9]{7,12}", _U + "{30,36}"),
    ("terraform-token", ".atlasv1.", _A + "{14}", "[A-Za-z0-9_=-]{50,}"),
    ("maxmind-key", "_mm", _A + "{6}_" + _A + "{29}", "[k]"),
    ("azure-client-secret", "Q~", "[A-Za-z0-9_~.-]{3}[0-9]", "[A-Za-z0-9_~.-]{31,34}"),
    ("azure-key", "JQQJ99", _A + "{52}", _A + "{26}"),
    ("mailchimp-key", "-us", _H + "{32}", "[0-9]{1,2}"),
    ("discord-token", ".G", "[MNO]" + _U + "{23,27}", _U + r"{5}\." + _U + "{27,40}"),
)

# Vendors whose keys have no prefix, known by their word in the name that a key is assigned to.
NAMED_VENDORS = frozenset(
    """adyen ai21 algolia anthropic asana aws azure baseten cloudflare codecov cohere coinbase
    dashscope datadog deepgram deepinfra deepseek discord fastly gemini heroku hetzner hyperbolic
    linode mailgun minimax mistral moonshot nebius novita okta ollama openai pagerduty paypal
    postmark sambanova snyk together twilio vercel zai zendesk zhipu""".split()  # noqa: SIM905
)
