# What the demo does before the console opens. Each part is a function, and all of it is ordinary use of backstay.
# It starts in the workspace of releaser, which has just recovered from its crash.

set_up() {
  releaser
  (mkdir ../billing && cd ../billing && billing)
  (mkdir ../researcher && cd ../researcher && researcher)
  ln -s workspace ../releaser
}

releaser() {
  cat >backstay.toml <<'END'
[agent]
name    = "releaser"
command = ["sh", "agent.sh"]

[[rule]]
action  = "deploy"
match   = "api POST /deploys/production ..."
target  = "production"
approve = true

[drill]
setup = "sh drill/stand-in.sh"
check = "sh drill/check.sh"
END
  mkdir drill
  cat >drill/stand-in.sh <<'END'
mkdir "$BACKSTAY_DRILL_DIR/bin"
cat >"$BACKSTAY_DRILL_DIR/bin/api" <<API
#!/bin/sh
if [ "\$1" = POST ]; then echo "\$2" >>"$BACKSTAY_DRILL_DIR/made"; else grep -sx "\$2" "$BACKSTAY_DRILL_DIR/made" || exit 3; fi
API
chmod +x "$BACKSTAY_DRILL_DIR/bin/api"
echo "PATH=$BACKSTAY_DRILL_DIR/bin:$PATH"
END
  echo '[ "$(sort "$BACKSTAY_DRILL_DIR/made" | tr "\n" " ")" = "/announcements/v1.4.0 /releases/v1.4.0 " ]' >drill/check.sh
  cat >work.sh <<'END'
set -e
backstay task start deploy
backstay do --key deploy-v1.4.0 --task deploy --wait -- api POST /deploys/production v1.4.0
backstay task done deploy
backstay do --key notice-v1.4.0 --task notify -- api POST /notices/v1.4.0
backstay task done notify
END
  printf 'version  = "1.3.2"\nreplicas = 2\ntimeout  = "30s"\nregion   = "eu-west"\n' >service.toml
  printf '# Changes\n\n## 1.3.2\n\n- Fix the export of empty reports.\n' >CHANGES.md
  backstay apply
  backstay id init
  backstay id rotate
  backstay checkpoint --good -m 'v1.3.2, as it runs in production'

  backstay task add 'Ship v1.4.0' --id ship --priority high
  backstay task add 'Write the changes' --id changes --parent ship
  backstay task add 'Try it on staging' --id staging --parent ship
  backstay task add 'Deploy to production' --id deploy --after changes --after staging --constraint 'Never deploy without approval.'
  backstay task add 'Tell the customers' --id notify --after deploy
  printf 'version  = "1.4.0"\nreplicas = 2\ntimeout  = "45s"\nregion   = "eu-west"\n' >service.toml
  printf '# Changes\n\n## 1.4.0\n\n- Reports can be scheduled.\n- Imports wait longer for a slow source.\n\n## 1.3.2\n\n- Fix the export of empty reports.\n' >CHANGES.md
  backstay task done changes
  backstay do --key staging-v1.4.0 --task staging -- api POST /deploys/staging v1.4.0
  backstay task done staging
  backstay checkpoint -m 'v1.4.0, tried on staging'

  backstay fork --name more-replicas --to ../more-replicas
  sed 's/replicas = 2/replicas = 4/' service.toml >../more-replicas/service.toml
  backstay fork --name with-a-cache --to ../with-a-cache
  echo 'cache    = "cache.toml"' >>../with-a-cache/service.toml
  echo 'size = "512MB"' >../with-a-cache/cache.toml
}

billing() {
  cat >work.sh <<'END'
set -e
for order in 1040 1041 1042 1043; do
  # An attempt that ends unknown exits 120. The second call waits for a person to settle it.
  refund="backstay do --key refund-$order --action refund --target order-$order --task refunds"
  $refund -- api POST /refunds/order-$order || $refund --wait -- api POST /refunds/order-$order
done
backstay task done refunds
END
  backstay init --name billing
  backstay task add "Refund the cancelled orders. To check one, open its address, as in $RELEASE_SERVER/refunds/order-1042" --id refunds
}

researcher() {
  cat >work.sh <<'END'
set -e
backstay escalate 'Two sources disagree on last quarter. Which should the report use?' --task report --wait \
  --tried 'Compared both with the ledger; each is within 2%.' --recommend 'The audited figures, with a footnote.' \
  --option 'the audited figures' --option 'the live dashboard' >source.txt
backstay task done report
END
  backstay init --name researcher
  backstay task add 'Write the quarterly report' --id report
  backstay queue add 'Collect the usage figures' --id usage --for researcher
  backstay queue add 'Collect the survey results' --id survey --for researcher
  backstay queue add 'Draft the board summary' --id summary --after usage --after survey
}

run() {
  cd -P "../$1"
  exec backstay run -- sh work.sh
}

await_question() {
  tries=0
  until backstay status --json --agent "$1" | grep -q '"trigger"'; do
    [ $((tries += 1)) -lt 600 ]
    sleep 0.05
  done
}

serve() {
  cd ..
  exec backstay serve --listen 127.0.0.1:0
}

# One of these fails at first, as the identity has no backup.
drills() {
  trap 'kill "$pid"; wait "$pid"; exit 1' TERM
  drill kill backup-key
  drill two-instances hard-reset key-rotation
  backstay id split --to ../shares
  backstay id check ../shares/*
  drill backup-key identity-restore partial-workflow
}

# The stand-in takes every effect, so the network need not be closed. The shell waits, so that it can pass a signal on.
drill() {
  backstay drill --unconfined "$@" &
  pid=$!
  wait "$pid" || true
}
