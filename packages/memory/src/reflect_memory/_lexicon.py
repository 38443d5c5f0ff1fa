"""What a small store cannot learn from itself: which words say little, and which go together.

Both tables are used on the query alone, so changing them needs no new index.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache

from ._stem import stem

# Words that turn up in any request or small talk, whatever its subject.
_EVERYDAY = """
    able actually add afternoon ago allow almost already always another answer anyone anyway around
    ask away awesome back bad best better big bit book break bring btw bye call case change check
    cheers clear close code come cool correct couple create curious day difference different
    easy either end enough etc evening everybody everyone everything exactly example explain fact
    far fast feel find fine first fix full general give good great guess half hand happen hard
    hello help hey hi high hm hmm hour idea instead issue keep kind know last late later least
    leave less line list little live long look lot low lunch make many matter maybe mean minute
    month morning move name need never new next nice night nobody nothing number often old one open
    part people perfect place plan point possible pretty probably problem put question quick quite
    rather read ready real reason right run say second see seem set short show side simple since
    small somebody someone sometimes somewhere soon sorry sound stand start stay stop stuff sure
    take talk tell thank thanks thing think three thx time today tomorrow tonight top true try turn
    twice two understand wait want way week well whole wonder word work world write wrong yeah year
    yes yesterday yo
"""

# Each line is a topic of software work. A word may belong to several, and then counts less in
# each, unless they start with the same word: those are parts of one subject.
_TOPICS = """
    dependency package library install upgrade lockfile crate gem npm pnpm yarn pip uv poetry cargo
    database db sql postgres postgresql mysql sqlite query queryset orm table row
    migration migrate schema column table alembic backfill entity
    test spec pytest jest vitest rspec assert fixture coverage unittest flaky
    mock stub fake fixture spy
    e2e playwright cypress selenium browser
    snapshot screenshot golden
    deploy release ship publish rollout production prod staging
    release version bump changelog semver tag changeset
    rollback revert undo restore
    backup restore snapshot recover dump
    git commit branch merge rebase squash push
    pr pull review merge
    ci pipeline workflow actions jenkins runner
    build compile bundle compiler toolchain
    lint linter format formatter prettier eslint ruff clippy warning style
    log logger logging print println printf console debug trace stdout stderr verbose
    error exception raise throw panic catch unwrap failure
    crash panic segfault fault abort
    secret credential password token key vault apikey
    auth authentication login logout signin session jwt oauth sso password
    permission authorization role access policy admin owner
    privacy pii personal gdpr consent anonymize mask redact sensitive phone
    security xss csrf injection sanitize escape vulnerability
    encrypt tls ssl https certificate cert
    config configuration configurable setting env environment option variable
    flag toggle experiment rollout
    flag option argument arg cli subcommand
    money price cost fee amount currency cent dollar euro eur usd revenue discount
    payment pay charge refund invoice billing checkout stripe subscription payout
    date datetime timestamp timezone utc clock dst tz zone
    date calendar weekday weekend monday tuesday wednesday thursday friday saturday sunday
    translation translate locale language i18n localization l10n gettext english french german
    translation locale i18n gettext english spanish italian dutch portuguese japanese chinese arabic
    text string label copy wording message typo
    slow performance latency speed faster optimize profile benchmark lag
    memory ram oom leak heap stack allocate allocation malloc buffer
    size large huge mb gb kb megs limit bytes
    cache stale invalidate redis ttl cdn outdated
    queue job worker background task celery cron schedule
    async thread concurrent parallel lock mutex race deadlock await
    duplicate twice double dedupe deduplicate idempotent
    retry backoff timeout hang
    throttle ratelimit quota 429 limit
    api endpoint route handler controller rest view
    http request fetch client network url api
    page paginate pagination cursor offset
    validate validation input form schema
    serialize json yaml toml parse deserialize
    export import csv spreadsheet excel download report
    upload attachment storage s3 bucket blob
    image photo picture thumbnail png jpg svg icon logo
    video audio sound music media
    email mail smtp inbox newsletter
    notification notify alert sms reminder ping slack
    metric monitoring dashboard prometheus grafana alert
    analytics tracking track event telemetry usage click
    delete remove erase purge drop wipe archive destroy
    retention retain expire expiry older
    rename breaking compatibility deprecate backwards alias
    refactor cleanup tidy rewrite legacy
    docs documentation docstring readme comment document
    generate regenerate codegen generator
    ui component screen button widget banner frontend
    modal dialog popup overlay tooltip menu dropdown popover toast
    css style styling tailwind theme layout padding spacing margin font
    color colour theme dark palette hex red green blue white contrast
    accessibility a11y aria keyboard focus blind reader
    animation transition motion
    mobile phone ios android iphone safari device tablet
    state store redux reducer
    navigation router link redirect url slug
    search index searchable elasticsearch
    type typing typescript mypy enum interface annotation
    docker container image dockerfile compose
    kubernetes k8s pod cluster helm kubectl
    cloud aws gcp azure terraform region
    network dns port proxy firewall vpn ssh connection
    local locally laptop development dev setup seed
    windows linux macos mac platform unix
    path directory folder filename symlink
    unicode utf encoding ascii emoji accent
    shell bash script terminal tty
    unit metric imperial mile metre meter kilometre gram kg
    location gps coordinate latitude longitude map geo
    random seed deterministic reproducible rng
    null nan missing empty nil undefined
    chart plot graph visualization
    train training model dataset accuracy
    offline sync connectivity
    battery power sleep energy
    id uuid identifier
    stream chunk buffer batch bulk
    transaction atomic commit rollback consistency
    tenant organization org workspace account
    user customer account profile signup register
    cost bill budget expensive quota spend
    shutdown restart reboot signal sigterm graceful interrupt
    compress zip gzip zstd archive tar
    hash checksum digest sha crc
    seo sitemap meta crawler
    render frame fps shader draw sprite texture
    input keyboard mouse touch gamepad shortcut
    save persist storage disk
    pdf print document
    websocket socket realtime push subscribe
    cookie session localstorage
    license licence copyright gpl legal
    dependency maven gradle nuget composer conda bundler cocoapods vendored module
    database mongo mongodb dynamodb dynamo oracle mariadb rds aurora cassandra replica
    migration flyway liquibase prisma ddl alter column field
    query select join index eager lazy prefetch slow
    null nullable optional none default required
    money decimal bigdecimal rounding interest balance tax vat total
    currency exchange forex usd eur gbp conversion
    order cart checkout stock inventory sku product shipping
    date duration ago relative day week month year intl moment dayjs
    schedule cron periodic recurring nightly daily hourly weekly interval timer
    event message publish consumer producer kafka rabbitmq sqs pubsub broker topic
    payload packet frame wire protocol protobuf proto avro grpc encode decode
    webhook callback signature hmac
    graphql resolver mutation apollo
    response status 400 404 422 500 error
    auth unauthorized 401 403 forbidden token bearer keycloak mfa
    permission iam rbac grant privilege acl
    audit compliance regulator trail
    config properties preferences dotenv yml ini tunable hardcode
    cli command argparse click clap cobra
    memory oom oomkilled 137 gc garbage
    allocate malloc dynamic static array pool
    slow freeze lag jank stutter sluggish unresponsive block
    startup launch boot lazy bundle
    flaky intermittent sometimes nondeterministic race
    conflict overwrite concurrent simultaneous merge optimistic
    connection disconnect reconnect idle keepalive socket drop
    alert page pager pagerduty oncall incident outage runbook
    health healthcheck liveness readiness probe uptime
    crash sentry crashlytics backtrace stacktrace traceback symbolicate
    kubernetes eks gke aks argocd kustomize manifest ingress namespace
    scale replica autoscale hpa capacity instance node
    terraform pulumi cloudformation ansible provision infrastructure resource
    network vpc subnet cidr ip nat gateway
    domain dns hostname subdomain cname ingress nginx
    serverless lambda vercel netlify heroku cloudflare
    release testflight appstore playstore fastlane beta notarize sign
    update upgrade ota updater firmware
    git lfs dvc submodule gitignore binary
    ticket jira issue backlog
    editor ide vscode vim intellij
    naming rename prefix suffix camelcase casing
    deprecate obsolete legacy sunset remove
    icon symbol glyph svg emoji
    font typeface typography glyph bold italic
    layout responsive breakpoint viewport width grid flex overflow
    scroll list virtualize infinite
    form input field textbox checkbox submit
    screen page view route navigate
    component prop hook react vue svelte angular render
    state pinia zustand redux mobx riverpod bloc context
    html markup markdown dom sanitize template
    ssr hydration server prerender
    translation rtl arabic hebrew korean cjk russian greek polish ime
    accessibility voiceover talkback screenreader wcag alt label
    shortcut hotkey keybinding keymap ctrl cmd shift bind
    mac macos osx apple xcode darwin
    windows pc win32 powershell crlf
    android gradle apk emulator samsung pixel
    permission camera microphone location prompt consent
    subscription plan tier premium paywall trial entitlement
    sms text twilio whatsapp phone
    image pic photo resize crop exif avatar
    file disk filesystem folder write fsync
    csv parquet tsv dataframe pandas xlsx sheet
    etl pipeline ingest extract load warehouse airflow dbt dag
    warehouse snowflake bigquery redshift databricks spark
    report dashboard looker tableau kpi metric
    plot figure matplotlib axis legend
    paper manuscript latex publication
    gpu cuda vram tensor torch pytorch tensorflow
    train epoch loss optimizer gradient converge checkpoint
    hyperparameter sweep tune tuning lr optuna
    evaluate validation metric score accuracy precision baseline
    model weights pretrained checkpoint inference onnx predict
    llm prompt completion embedding openai anthropic
    notebook jupyter ipynb colab
    firmware board flash microcontroller mcu chip
    gpio pin interrupt isr irq
    i2c spi uart serial bus peripheral driver
    sensor probe reading sample calibrate adc measurement
    battery voltage brownout sleep wake wakeup
    radio wifi bluetooth ble lora transmit uplink
    physics collision collider rigidbody velocity gravity
    multiplayer netcode host lobby matchmaking
    enemy npc ai pathfinding navmesh
    asset prefab scene sprite texture mesh
    sound sfx audio volume mute play
    overflow wrap underflow integer counter
    regex pattern match glob
    sort order ordering rank
"""


def _lines_with(table: str, term: str) -> Iterator[str]:
    """The table's lines that hold a word with this stem.

    Splitting or stemming the tables whole would cost every launch several milliseconds.
    """
    start = " " + term[: max(2, len(term) - 1)]
    at = table.find(start)
    while at >= 0:
        end = table.index("\n", at)
        if stem(table[at:end].split(maxsplit=1)[0]) == term:
            yield table[table.rindex("\n", 0, at) : end]
        at = table.find(start, at + 1)


@cache
def _stemmed(topic: str) -> tuple[str, ...]:
    return tuple(map(stem, topic.split()))


@lru_cache(maxsize=20_000)
def look_up(term: str) -> tuple[bool, tuple[tuple[str, ...], ...]]:
    """Whether a term is an everyday word, and the terms of each topic that it belongs to."""
    topics = (_stemmed(line) for line in _lines_with(_TOPICS, term))
    return any(_lines_with(_EVERYDAY, term)), tuple(dict.fromkeys(topics))
