openapi: 3.0.3
info:
  title: muster
  version: "1"
  description: |
    The API of `muster serve`. Later versions of muster may add fields and routes.
    Any request gets 403 under a foreign Host or from another origin, and 413 with a body over 1 MiB.

    A viewer may GET all but the inventory. An approver may also approve, and an operator may do everything.
    To a token that is for some pipelines, the others do not exist.
security:
  - token: []
paths:
  /healthz:
    get:
      summary: Whether the service's loop is turning
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "503": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Error" }
  /readyz:
    get:
      summary: Whether every pipeline is being watched
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "503": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Error" }
  /metrics:
    get:
      summary: Prometheus metrics
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "503": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/openapi.yaml:
    get:
      summary: This file
      responses:
        "200":
          description: The description of the API.
          content:
            application/yaml: { schema: { type: object } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/sign-out:
    post:
      summary: End the browser's session
      responses:
        "204": { description: "The session has ended, also for any copy of its cookie." }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/me:
    get:
      summary: The token that asks
      responses:
        "200":
          description: Its name, and what it allows.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Token" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/audit:
    get:
      summary: Who did what, when and why
      description: A token that is for some pipelines gets only their entries, and none about tokens.
      parameters:
        - { name: pipeline, in: query, schema: { type: string } }
        - { name: workspace, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, default: 1000 } }
      responses:
        "200":
          description: The entries, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [entries, truncated]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/AuditEntry" } }
                  truncated: { type: boolean, description: Set when the limit has left older ones out. }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/pipelines:
    get:
      summary: Every pipeline and workspace, as in `muster status --json`
      parameters:
        - name: brief
          in: query
          description: Leave out the hosts of the last run's steps, and the changes and diff of a hold.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: The pipelines.
          content:
            application/json:
              schema:
                type: object
                required: [pipelines]
                properties:
                  pipelines: { type: array, items: { $ref: "#/components/schemas/Pipeline" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    get:
      summary: One pipeline in one workspace
      responses:
        "200": { $ref: "#/components/responses/Pipeline" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/hosts:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    get:
      summary: The hosts that runs have touched, with their health
      responses:
        "200":
          description: The hosts, in the inventory's order.
          content:
            application/json:
              schema:
                type: object
                required: [hosts]
                properties:
                  hosts: { type: array, items: { $ref: "#/components/schemas/Host" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/hosts/{host}:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
      - { name: host, in: path, required: true, schema: { type: string } }
    get:
      summary: One host that is applied or desired, with its drift, and for an operator its route and variables
      responses:
        "200":
          description: The host.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Host" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/hosts/{host}/history:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
      - { name: host, in: path, required: true, schema: { type: string } }
    get:
      summary: The runs that touched a host, and the tasks that changed or failed there
      responses:
        "200":
          description: The runs, newest first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/History" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/inventory:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    get:
      summary: The inventory that is desired, or the one that is applied
      description: |
        The desired one is that of the last state that was read, also while its change is held. It holds the sensitive
        values that the configuration names. The applied one lacks the variables that hold one, and is 404 while nothing
        is applied. Both are 503 until a state has been read.
      parameters:
        - { name: which, in: query, schema: { type: string, enum: [desired, applied], default: desired } }
        - $ref: "#/components/parameters/Download"
        - name: format
          in: query
          schema: { type: string, enum: [ini, yaml, json, ssh-config], default: ini }
      responses:
        "200":
          description: The inventory.
          content:
            text/plain: { schema: { type: string } }
            application/json: { schema: { type: object } }
            application/yaml: { schema: { type: object } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/runs:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    get:
      summary: The runs that the journal keeps
      responses:
        "200":
          description: The runs, newest first. The `hosts` of their steps are empty.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: { type: array, items: { $ref: "#/components/schemas/Run" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/runs/{run}:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Run"
    get:
      summary: One run, with every step and host
      responses:
        "200":
          description: The run.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Run" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/runs/{run}/log:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Run"
    get:
      summary: A page of a run's log, with secrets masked
      description: To follow a log, ask again with `offset` set to `next` until `done` is true. That of `exec` is 403 but for an operator.
      parameters:
        - { name: offset, in: query, schema: { type: integer, format: int64, minimum: 0, default: 0 } }
        - name: tail
          in: query
          description: In place of `offset`, start about this many bytes before the end.
          schema: { type: integer, format: int64, minimum: 1 }
        - $ref: "#/components/parameters/Download"
        - name: wait
          in: query
          description: How long to wait for a line, such as `20s`. More than 30 seconds counts as 30.
          schema: { type: string, default: 0s }
        - { name: step, in: query, description: Only this step's lines., schema: { type: string } }
        - { name: host, in: query, description: "Only this host's lines, and its part of each playbook.", schema: { type: string } }
        - name: format
          in: query
          description: "`text` is the whole log so far: step, host and text between tabs, with control characters escaped."
          schema: { type: string, enum: [json, text], default: json }
      responses:
        "200":
          description: The lines.
          content:
            application/json: { schema: { $ref: "#/components/schemas/LogPage" } }
            text/plain: { schema: { type: string } }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/pipelines/{pipeline}/approve:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Approve the held change
      description: The answer is 409 if nothing is held or the ID is stale. With no ID, it is the change last reported as held.
      parameters:
        - { name: id, in: query, description: For a request with no body., schema: { type: string } }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                id: { type: string }
                same_machine: { type: boolean, description: For a hold on host keys. Trusts them and replaces no host. }
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "200":
          description: The approval is recorded.
          content:
            application/json:
              schema:
                type: object
                required: [approved]
                properties:
                  approved: { $ref: "#/components/schemas/Hold" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/retry:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Resume from the failed step, or try the pending hosts again
      description: The answer is 409 if there is nothing to retry, or the pipeline is running, held or paused.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                skip: { type: array, items: { type: string }, description: Steps or checks to go on without. The change then counts as applied. }
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "202": { $ref: "#/components/responses/Pipeline" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/cancel:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Stop the run
      description: The answer is 200 once it has ended, 202 if it is still stopping after 10 seconds, and 409 with no run.
      parameters:
        - { name: run, in: query, description: Cancel only if this is the run that is under way., schema: { type: string } }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "200": { $ref: "#/components/responses/Pipeline" }
        "202": { $ref: "#/components/responses/Pipeline" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/pause:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Start no runs
      description: It takes the place of any earlier pause.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                until: { type: string, description: "An RFC 3339 time, a duration such as `2h`, or a time of day in the service's zone." }
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "200": { $ref: "#/components/responses/Pipeline" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/resume:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Start runs again
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "200": { $ref: "#/components/responses/Pipeline" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/diff:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Run playbooks in check mode, as `muster diff` does
      description: The answer comes when they have ended, and a client that leaves stops them. It is 409 during a run.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                steps: { type: array, minItems: 1, items: { type: string } }
                limit: { type: string, minLength: 1, description: A pattern that confines the hosts. }
      responses:
        "200":
          description: What would change. A playbook that failed is among its `failures`.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Diff" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/run:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Run one configured step now, as `muster run` does
      description: |
        The answer comes when the run has started, and the run goes on without the client. It is 409 during
        another run and while a change is held, and 403 for `vars` without `muster serve --allow-exec`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [step]
              properties:
                step: { type: string }
                limit: { type: string, minLength: 1, description: A pattern that confines the hosts. }
                tags: { type: array, minItems: 1, items: { type: string }, description: In place of the step's. }
                vars: { type: object, additionalProperties: { type: string }, description: "Extra variables for a playbook, or the environment of a script." }
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "202":
          description: The run as it starts.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Run" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/exec:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspace"
    post:
      summary: Run a command on some hosts, as `muster exec` does
      description: The answer comes when it has ended everywhere. It is 403 without `muster serve --allow-exec`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pattern, command]
              properties:
                pattern: { type: string, minLength: 1 }
                command: { type: array, minItems: 1, items: { type: string }, description: The program and its arguments. No shell interprets them. }
                parallel: { type: integer, minimum: 1, default: 50 }
                reason: { $ref: "#/components/schemas/Reason" }
      responses:
        "200":
          description: The command was tried, and `passed` says how that went.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Execution" } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pipelines/{pipeline}/reconcile:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspaces"
    post:
      summary: Look at the state now
      responses:
        "202": { $ref: "#/components/responses/Poked" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/hooks/{pipeline}/poke:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspaces"
    post:
      summary: Look at the state now, for CI
      security:
        - token: []
        - webhookSecret: []
      responses:
        "202": { $ref: "#/components/responses/Poked" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/hooks/{pipeline}/hcp:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspaces"
    post:
      summary: A notification from HCP Terraform or Terraform Enterprise
      description: The end of a run prompts a look at the state. Anything else, such as the verification, pokes nothing.
      security:
        - signature: []
      requestBody:
        required: true
        content:
          application/json: { schema: { type: object } }
      responses:
        "200": { $ref: "#/components/responses/Poked" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/hooks/{pipeline}/git:
    parameters:
      - $ref: "#/components/parameters/Pipeline"
      - $ref: "#/components/parameters/Workspaces"
    post:
      summary: A push hook from GitHub or GitLab
      description: Each repository with that `webhook_secret` is asked at once where its ref is. The body is only signed, not read.
      security:
        - githubSignature: []
        - gitlabSignature: []
        - gitlabToken: []
      responses:
        "202":
          description: The repositories that will be asked.
          content:
            application/json:
              schema:
                type: object
                required: [repositories]
                properties:
                  repositories: { type: array, items: { type: string } }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    githubSignature: { type: apiKey, in: header, name: X-Hub-Signature-256, description: "`sha256=` and the hex HMAC of the body." }
    gitlabSignature: { type: apiKey, in: header, name: Webhook-Signature, description: "As in Standard Webhooks, for a secret that starts with `whsec_`." }
    gitlabToken: { type: apiKey, in: header, name: X-Gitlab-Token, description: The secret itself. }
    token:
      type: http
      scheme: bearer
      description: One that `muster token create` has printed, or the content of `api-token` in the state directory.
    webhookSecret:
      type: http
      scheme: bearer
      description: The `webhook_secret` of one of the pipeline's sources.
    signature:
      type: apiKey
      in: header
      name: X-TFE-Notification-Signature
      description: The hex HMAC-SHA-512 of the body, keyed with the source's `webhook_secret`.

  parameters:
    Download: { name: download, in: query, description: "1 makes the answer an attachment with a file name. A log needs `format=text` for it.", schema: { type: integer, enum: [0, 1], default: 0 } }
    Pipeline: { name: pipeline, in: path, required: true, schema: { type: string } }
    Run: { name: run, in: path, required: true, description: "A run's ID, or `latest`.", schema: { type: string } }
    Workspace: { name: workspace, in: query, description: Required when the pipeline has several., schema: { type: string } }
    Workspaces: { name: workspace, in: query, description: All of them by default., schema: { type: string } }

  responses:
    Text:
      description: Plain text.
      content:
        text/plain: { schema: { type: string } }
    Error:
      description: |
        400 for a mistake in the request, 401 without credentials, 403 for what the service or the token's role does not allow,
        404 for an unknown pipeline, workspace, run, step or host,
        409 when the request does not fit the phase, and 503 when the source does not answer in time.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: { type: string }
    Pipeline:
      description: The pipeline as it is now.
      content:
        application/json: { schema: { $ref: "#/components/schemas/Pipeline" } }
    Poked:
      description: The workspaces that will look at their state.
      content:
        application/json:
          schema:
            type: object
            required: [poked]
            properties:
              poked: { type: array, items: { type: string } }

  schemas:
    Reason: { type: string, maxLength: 4096, description: "Why, for the audit." }
    AuditEntry:
      type: object
      required: [time, actor, via, action, pipeline, workspace, subject, reason]
      properties:
        time: { type: string, format: date-time }
        actor: { type: string }
        via: { type: string, description: "How the actor's name is known, such as `token` or `sudo`." }
        action: { type: string, description: "Such as approve, retry, cancel, pause, resume, run, exec, token create or token revoke." }
        pipeline: { type: string, description: Empty for a change to a token. }
        workspace: { type: string }
        subject: { type: string, description: "What it was done to. That of `exec` has the command, and is empty but for an operator." }
        guards: { type: array, items: { type: string }, description: Those that an approval has overruled. }
        reason: { type: string }
    Token:
      type: object
      required: [name, role, pipelines, created]
      properties:
        name: { type: string }
        role: { type: string, enum: [viewer, approver, operator] }
        pipelines: { type: array, items: { type: string }, description: Empty for all of them. }
        created: { type: string, format: date-time }
        expires: { type: string, format: date-time, description: Absent for never. }
    Pipeline:
      type: object
      required: [name, workspace, phase, reason, work, cause, summary, attention, healthy, applied, last_run, held, pending, skipped, checks, served, pause, schedules, drift, window, repositories, promotion]
      properties:
        name: { type: string }
        workspace: { type: string }
        phase: { type: string, enum: [idle, waiting, running, failed, held, paused] }
        reason: { type: string, description: "Why, and what to do about it." }
        work: { type: string, enum: [idle, waiting, running, failed, held], description: "The phase that a pause hides, and otherwise the phase." }
        cause:
          type: string
          description: |
            One word for why the work stands so. While waiting it is unreadable, missing, locked, unsettled, busy, unpoked, not_applied, due, starting,
            approved, interrupted, window or promotion. While running it is run or checks. When failed it is run, cancelled or error,
            and when held it is guard.
        summary: { type: string, description: "Why, with no advice about commands." }
        attention: { type: boolean, description: "Set when something is wrong, or will not go on without a person." }
        healthy: { type: boolean, nullable: true, description: Null until a check has a verdict. }
        applied: { nullable: true, allOf: [{ $ref: "#/components/schemas/Applied" }] }
        last_run: { nullable: true, allOf: [{ $ref: "#/components/schemas/Run" }] }
        held:
          description: Also set while a change waits for the window or for promotion, in the phase `waiting`, and during a pause.
          nullable: true
          allOf: [{ $ref: "#/components/schemas/Hold" }]
        pending: { type: array, items: { $ref: "#/components/schemas/HostNote" } }
        skipped: { type: array, items: { $ref: "#/components/schemas/HostNote" } }
        checks: { type: array, items: { $ref: "#/components/schemas/Check" } }
        served: { type: boolean }
        pause: { nullable: true, description: "Set while a pause holds, also during a run.", allOf: [{ $ref: "#/components/schemas/Pause" }] }
        schedules: { type: array, items: { $ref: "#/components/schemas/Schedule" } }
        drift: { nullable: true, description: Null without a drift block., allOf: [{ $ref: "#/components/schemas/Drift" }] }
        window: { nullable: true, description: Null without a window block., allOf: [{ $ref: "#/components/schemas/Window" }] }
        repositories: { type: array, items: { $ref: "#/components/schemas/Repository" } }
        promotion: { nullable: true, description: Null for a workspace that is in none., allOf: [{ $ref: "#/components/schemas/Promotion" }] }
    Pause:
      type: object
      properties:
        until: { type: string, format: date-time }
        by: { type: string }
        since: { type: string, format: date-time }
        reason: { type: string }
    Schedule:
      type: object
      required: [step, schedule, next]
      properties:
        step: { type: string }
        schedule: { type: string }
        next: { type: string, format: date-time, description: In the past while the step is due. }
        waiting: { type: string, description: Why a step that is due has not started. }
        last_run: { type: string, description: The ID of the latest run that the schedule started. }
        last_result: { $ref: "#/components/schemas/Result" }
    Drift:
      type: object
      description: What the latest look for drift found, less what has been mended since.
      required: [next, hosts, unchecked, unjudged]
      properties:
        checked: { type: string, format: date-time, description: Absent before the first look. }
        next: { type: string, format: date-time, description: In the past while a look is due. }
        waiting: { type: string, description: Why a look that is due has not started. }
        hosts: { type: array, items: { $ref: "#/components/schemas/HostDrift" } }
        unchecked:
          description: The hosts on which the look failed. One with no name is a whole step.
          type: array
          items: { $ref: "#/components/schemas/HostNote" }
        unjudged: { type: integer, description: How many tasks check mode could not judge. }
    HostDrift:
      type: object
      required: [host, step, tasks, since]
      properties:
        host: { type: string }
        step: { type: string }
        tasks: { type: array, items: { type: string } }
        since: { type: string, format: date-time }
    Repository:
      type: object
      required: [name, url, ref, applied, head]
      properties:
        name: { type: string }
        url: { type: string, description: Without credentials. }
        ref: { type: string }
        applied: { type: string, description: "The commit that the hosts have, or empty." }
        head: { type: string, description: "The commit that the ref was last seen at, or empty." }
        problem: { type: string, description: Why the latest fetch failed. }
    Promotion:
      type: object
      required: [after, revision]
      properties:
        after: { type: string, description: The workspace that this one follows. Empty for the first. }
        revision: { type: string, description: Names the steps and files that are applied. It goes with them from workspace to workspace. }
        waiting: { type: string, description: "Which newer code waits, and for what." }
        id: { type: string, description: Approving this lets that code through. }
    Window:
      type: object
      description: The window that is open, or else the next.
      required: [open, opens, closes]
      properties:
        open: { type: boolean }
        opens: { type: string, format: date-time }
        closes: { type: string, format: date-time }
    Applied:
      type: object
      required: [serial, lineage, hosts, time]
      properties:
        serial: { type: integer, format: int64, nullable: true }
        lineage: { type: string }
        hosts: { type: integer }
        time: { type: string, format: date-time }
    Check:
      type: object
      required: [name, healthy, failing, since]
      properties:
        name: { type: string }
        healthy: { type: boolean }
        failing: { type: array, items: { $ref: "#/components/schemas/HostNote" } }
        since: { type: string, format: date-time, description: When the verdict last changed. }
        checked: { type: string, format: date-time, description: When the check last ran. }
    HostNote:
      type: object
      required: [host, reason]
      properties:
        host: { type: string }
        reason: { type: string }
    Hold:
      type: object
      required: [id, guards]
      properties:
        id: { type: string }
        guards:
          type: array
          items:
            type: object
            required: [name, reason]
            properties:
              name:
                type: string
                description: |
                  lineage, serial, missing, tainted, max_removed, role_emptied, majority, cluster, host_key,
                  bastion_ahead, unknown_outcome, unavailable, record_missing, renamed, approve, window or promotion.
              reason: { type: string }
        changes: { type: array, items: { $ref: "#/components/schemas/Change" } }
        forced: { type: boolean, description: "Set when only `muster apply --force` carries the change out." }
        diff: { description: The last diff of this change., allOf: [{ $ref: "#/components/schemas/Diff" }] }
    Diff:
      type: object
      description: What playbooks found in check mode. Its texts have their secrets masked, but may hold escape codes.
      required: [time, events, partial, steps, hosts, changes, unjudged, ran, failures, unpreviewed]
      properties:
        time: { type: string, format: date-time }
        events: { type: array, items: { type: string }, description: Those of the change that it shows. Empty if it shows the hosts as they are. }
        partial: { type: boolean, description: Set when steps or hosts were chosen. }
        steps: { type: array, items: { type: string } }
        hosts:
          type: array
          items:
            type: object
            required: [name, changed, unjudged, ran, failed]
            properties:
              name: { type: string }
              changed: { type: integer }
              unjudged: { type: integer }
              ran: { type: integer }
              failed: { type: boolean, description: Set when the host's later tasks were not tried. }
        changes: { type: array, items: { $ref: "#/components/schemas/TaskDiff" }, description: A task is there once for all the hosts that it would change alike. }
        unjudged: { type: array, items: { $ref: "#/components/schemas/TaskDiff" }, description: "Tasks that were passed over, or failed, because of check mode." }
        ran: { type: array, items: { $ref: "#/components/schemas/TaskDiff" }, description: "Tasks with `check_mode: false`, which were carried out." }
        failures:
          type: array
          items:
            type: object
            required: [step, host, reason]
            properties:
              step: { type: string }
              host: { type: string, description: Empty when the playbook failed as a whole. }
              reason: { type: string }
        unpreviewed: { type: array, items: { type: string }, description: The steps of the change that have no check mode. }
    TaskDiff:
      type: object
      required: [step, task, hosts]
      properties:
        step: { type: string }
        task: { type: string }
        hosts: { type: array, items: { type: string } }
        files:
          type: array
          items:
            type: object
            required: [path]
            properties:
              path: { type: string }
              diff: { type: string, description: The hunks of a unified diff. Left out for a viewer. }
              note: { type: string, description: What is known where there are none. }
    Change:
      type: object
      required: [action, name, resource, address, roles]
      properties:
        action: { type: string, enum: [add, update, replace, remove] }
        name: { type: string }
        resource: { type: string }
        address: { type: string }
        roles: { type: array, items: { type: string } }
        cluster: { type: boolean }
        details: { type: array, items: { type: string }, description: Left out for a viewer. }
    Host:
      type: object
      required: [name, address, resource, roles, state, healthy]
      properties:
        name: { type: string }
        address: { type: string }
        resource: { type: string }
        zone: { type: string }
        roles: { type: array, items: { type: string } }
        tags: { type: object, additionalProperties: { type: string } }
        state: { type: string, enum: [applied, pending, failed, unfinished, drained, new], description: "`new` is for a host that no run has touched, and so is in no list." }
        healthy: { type: boolean, nullable: true, description: Null for a host that no check probes. }
        reason: { type: string }
        drift: { type: array, items: { $ref: "#/components/schemas/HostDrift" }, description: "Like the fields below, it is not in the list of hosts." }
        route: { type: string, description: How the next run would reach it. Only for an operator. }
        variables: { type: object, additionalProperties: true, description: "As the next run would have them, with secrets masked. Only for an operator." }
        problem: { type: string, description: Why an operator gets no route and no variables. }
    Result:
      type: string
      enum: [queued, running, passed, failed, skipped, cancelled, unknown]
    Run:
      type: object
      required: [id, result, events, steps, started]
      properties:
        id: { type: string, description: "A number, or for a command of `exec` such as `x3`." }
        result: { $ref: "#/components/schemas/Result" }
        events: { type: array, items: { type: string }, description: "What it is for, such as add, update, manual, schedule, drift or exec." }
        steps: { type: array, items: { $ref: "#/components/schemas/Step" } }
        error: { type: string }
        started: { type: string, format: date-time }
        ended: { type: string, format: date-time }
        folded: { type: integer, description: How many runs just before it did nothing and failed in the same words. It stands for them. }
        commits: { type: object, additionalProperties: { type: string }, description: "By repository, the one that it took its files from." }
        by: { type: string, description: Who started it. Absent for the service. }
        approvals:
          type: array
          items:
            type: object
            required: [hold, by, time]
            properties:
              hold: { type: string, description: The ID that was approved. }
              by: { type: string }
              time: { type: string, format: date-time }
              reason: { type: string }
    Step:
      type: object
      required: [name, type, result, hosts]
      properties:
        name: { type: string }
        type: { type: string, enum: [ansible, bash, python, reboot, check, exec] }
        result: { $ref: "#/components/schemas/Result" }
        reason: { type: string, description: "Why it is in the run. For `exec` it is the command, which only an operator gets." }
        message: { type: string }
        started: { type: string, format: date-time }
        ended: { type: string, format: date-time }
        notes: { type: array, items: { type: string }, description: A playbook's slowest tasks and those that were not accelerated. }
        hosts:
          type: array
          items:
            type: object
            required: [name, result]
            properties:
              name: { type: string, description: Empty for work that is done where Ansible runs. }
              result: { $ref: "#/components/schemas/Result" }
              message: { type: string }
              tasks: { $ref: "#/components/schemas/TaskCounts" }
    TaskCounts:
      type: object
      description: One host's tasks in a playbook, as in Ansible's recap.
      required: [ok, changed, failed]
      properties:
        ok: { type: integer, description: Includes those that changed something. }
        changed: { type: integer }
        failed: { type: integer, description: Includes unreachable. }
    Execution:
      type: object
      required: [run, passed, hosts]
      properties:
        run: { type: string, description: "Its ID in the journal, such as `x3`." }
        passed: { type: boolean, description: Whether the command exited with 0 on every host. }
        error: { type: string }
        skipped: { type: array, items: { type: string }, description: "The hosts that matched, and were left out as drained, stopped or skipped." }
        hosts:
          type: array
          items:
            type: object
            required: [name, exit_code, output]
            properties:
              name: { type: string }
              exit_code: { type: integer, description: "255 when the command has none, and `error` then says why." }
              output: { type: string, description: "Standard output and standard error, with secrets masked." }
              error: { type: string }
    History:
      type: object
      required: [runs]
      properties:
        runs:
          type: array
          items:
            type: object
            required: [id, events, result, started, steps]
            properties:
              id: { type: string }
              events: { type: array, items: { type: string } }
              result: { $ref: "#/components/schemas/Result" }
              started: { type: string, format: date-time }
              steps: { type: array, items: { $ref: "#/components/schemas/HostStep" } }
    HostStep:
      type: object
      required: [name, type, result]
      properties:
        name: { type: string }
        type: { type: string }
        result: { $ref: "#/components/schemas/Result" }
        message: { type: string, description: "Which task failed, and why." }
        command: { type: string, description: "Set for `exec`, and only for an operator." }
        tasks: { $ref: "#/components/schemas/TaskCounts" }
        changed: { type: array, items: { type: string }, description: The tasks that changed the host. }
    LogPage:
      type: object
      required: [lines, next, done]
      properties:
        next: { type: integer, format: int64 }
        done: { type: boolean, description: "The run has ended, and no line follows." }
        truncated: { type: boolean, description: Set when `tail` has left out earlier lines. }
        lines:
          type: array
          items:
            type: object
            required: [step, host, text]
            properties:
              step: { type: string }
              host: { type: string }
              text: { type: string, description: "As the host wrote it, so it may hold escape codes." }
              note: { type: boolean, description: Set for a line of muster's own. }
