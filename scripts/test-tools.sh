# Sourced by `test` and `bench`. Installs the desktop, the SDKs and the tools that they drive.

needs_compiler
needs_webview
needs WebKitWebDriver "has WebKitWebDriver" webkitgtk-webdriver/webkit2gtk-driver
needs Xvfb "has Xvfb" xvfb
needs "D-Bus and gdbus" "has dbus-daemon && has gdbus" dbus libglib2.0-bin
needs "GNOME Keyring and secret-tool" "has gnome-keyring-daemon && has secret-tool" gnome-keyring libsecret-tools
needs "a CJK font" "fc-list :lang=ja | grep ." fontconfig fonts-noto-cjk
needs "Chromium and ChromeDriver" "has chromedriver" chromium/chromium-browser chromium-driver/chromium-chromedriver
needs "ip, unshare and nsenter" "has ip && has unshare && has nsenter" iproute2 util-linux
needs_links
needs "PostgreSQL's server" "ls /usr/lib/postgresql/*/bin/initdb || has initdb" postgresql
needs "mount" "has mount" mount
needs git "has git" git
needs xdotool "has xdotool" xdotool
needs prlimit "has prlimit" util-linux
needs "systemd-analyze and systemd-sysusers" "has systemd-analyze && has systemd-sysusers" systemd
[ -z "${SAYSO_TEST_SCREENSHOTS-}" ] || needs ImageMagick "has import" imagemagick
needs tmux "has tmux" tmux
needs openssl "has openssl" openssl
needs "ps and pgrep" "has pgrep" procps
needs "Python 3.10 or later, with venv" "python3 -c 'import ensurepip'" python3-venv ca-certificates
needs "Node.js and npm" "has npm" nodejs npm
install_lacking

# Installing Debian's package would start a Prometheus server, so only this tool is taken from it.
export PATH=$PATH:$tools/prometheus/usr/bin
if ! has promtool; then
  has apt-get || fail "Install promtool, from Prometheus, then run this again."
  say "Unpacking promtool in $tools/prometheus"
  mkdir -p "$tools/prometheus"
  apt_update
  (cd "$tools/prometheus" && apt-get download -qq "$(package_name promtool/prometheus)" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
fi

for component in rustfmt clippy; do
  if ! cargo "${component#rust}" --version >/dev/null 2>&1; then
    say "Installing $component"
    rustup component add "$component"
  fi
done

# Debian and Ubuntu ship an older Node.js than the tests are written for.
export PATH=$PWD/tests/node_modules/.bin:$tools/node/node_modules/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) >= 26 ? 0 : 1)'; then
  say "Installing Node.js 26 in $tools/node"
  npm install --silent --prefix "$tools/node" node@26
  hash -r
fi
if ! cmp -s tests/package-lock.json tests/node_modules/.installed; then
  say "Installing the official SDKs and the JavaScript tools in tests/node_modules"
  (cd tests && npm ci --silent && cp package-lock.json node_modules/.installed)
fi
if ! cmp -s tests/requirements.txt "$tools/python/installed"; then
  say "Installing the official Python SDKs in $tools/python"
  python3 -m venv --clear "$tools/python"
  "$tools/python/bin/pip" install --quiet --requirement tests/requirements.txt
  cp tests/requirements.txt "$tools/python/installed"
fi
