# Makes the folders on the volume, clones each repository that is not there yet, and registers it.
set -u
umask 077
refuse() { echo "$*" >&2; exit 1; }

mkdir -p "$SUBSCHED_HOME/daemon" "$HOME/repositories" ||
    refuse "User $(id -u) cannot write to the volume. Give its root to that user, or set the chart's value 'user'."
python -c 'import os, zoneinfo; zoneinfo.ZoneInfo(os.environ["TZ"])' 2>/dev/null ||
    refuse "timeZone: there is no zone $TZ; expected one such as Europe/Berlin"
git config --global user.name "$GIT_NAME" && git config --global user.email "$GIT_EMAIL" || exit

clone() {
    TOKEN=
    [ -z "$key" ] || TOKEN=$(printenv "$key") || { echo "The Secret has no $key." >&2; return 1; }
    export TOKEN GIT_TERMINAL_PROMPT=0
    rm -rf "$checkout.new"
    # The token stays out of the address, the process list and the clone's config.
    git -c credential.helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f' \
        clone --quiet -- "$url" "$checkout.new" && mv "$checkout.new" "$checkout"
}

# Trouble with one repository leaves the others running.
cloned=0
for file in "$(dirname "$0")"/*.url; do
    name=$(basename "$file" .url) url=$(cat "$file") key=$(cat "${file%.url}.token")
    checkout=$HOME/repositories/$name
    [ -e "$checkout" ] || clone || { echo "$name is left out, as it cannot be cloned from $url." >&2; continue; }
    cloned=$((cloned + 1))
    git -C "$checkout" remote set-url origin "$url"
    if [ -e "${file%.url}.settings" ]; then
        cat "${file%.url}.settings" >"$checkout/.subsched.yaml.new" &&
            mv "$checkout/.subsched.yaml.new" "$checkout/subsched.yaml"
    fi
    if subsched --repository "$checkout" status >/dev/null; then
        echo "$name is ready."
    else
        echo "$name starts nothing until that is mended." >&2
    fi
done
[ "$cloned" != 0 ] || refuse "No repository could be cloned."
