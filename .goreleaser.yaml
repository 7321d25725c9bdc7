# See "Making a release" in docs/install.md.
version: 2
project_name: backstay
dist: dist

before:
  hooks:
    - go run ./internal/cli/manual .manual v{{ .Version }} {{ slice .CommitDate 0 10 }}

builds:
  - main: ./cmd/backstay
    env: [CGO_ENABLED=0]
    targets: [linux_amd64_v1, linux_arm64_v8.0, darwin_amd64_v1, darwin_arm64_v8.0, windows_amd64_v1]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/backstay/backstay/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    format_overrides:
      - { goos: windows, formats: [zip] }
    builds_info: &root { owner: root, group: root, mtime: "{{ .CommitDate }}" }
    files:
      - { src: LICENSE, info: *root }
      - { src: .manual/THIRD-PARTY-LICENSES, strip_parent: true, info: *root }
      - { src: README.md, info: *root }
      - { src: docs, info: *root }
      - { src: .manual/completions/*, dst: completions, strip_parent: true, info: *root }
      - { src: .manual/man/man1/*, dst: man/man1, strip_parent: true, info: *root }

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The backstay project
    description: |-
      Recovery layer for AI agents
      It records each action before it starts. After a crash it says what is
      confirmed, what is unknown and what is safe to do next.
    license: Apache-2.0
    section: utils
    mtime: "{{ .CommitDate }}"
    recommends: [ca-certificates, git]
    contents:
      - { src: .manual/man/man1/*, dst: /usr/share/man/man1/ }
      - { src: .manual/completions/backstay.bash, dst: /usr/share/bash-completion/completions/backstay }
      - { src: .manual/completions/backstay.fish, dst: /usr/share/fish/vendor_completions.d/backstay.fish }
      - { src: .manual/completions/_backstay, dst: /usr/share/zsh/vendor-completions/_backstay, packager: deb }
      - { src: .manual/completions/_backstay, dst: /usr/share/zsh/site-functions/_backstay, packager: rpm }
      - { src: LICENSE, dst: /usr/share/doc/backstay/copyright, packager: deb }
      - { src: LICENSE, dst: /usr/share/licenses/backstay/LICENSE, packager: rpm, type: license }
      - { src: .manual/THIRD-PARTY-LICENSES, dst: /usr/share/doc/backstay/THIRD-PARTY-LICENSES }
      - { src: README.md, dst: /usr/share/doc/backstay/README.md }
      - { src: docs, dst: /usr/share/doc/backstay/docs, type: tree }

checksum:
  name_template: checksums.txt

changelog:
  disable: true

# The files are left in dist, and nothing is uploaded.
release:
  disable: true
