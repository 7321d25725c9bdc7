# Add your agent's programs here. A new workspace starts as a copy of this folder.
FROM backstay
COPY --chown=10001:10001 . /workspace
