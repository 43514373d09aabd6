# Makes the folders on the volume, clones each repository that is not there yet, and registers it.
set -eu
umask 077
if ! mkdir -p "$SUBSCHED_HOME/daemon" "$HOME/repositories"; then
    echo "User $(id -u) cannot write to the volume. Give its root to that user, or set the chart's value 'user'." >&2
    exit 1
fi
git config --global user.name "$GIT_NAME"
git config --global user.email "$GIT_EMAIL"

for file in /chart/*.url; do
    name=$(basename "$file" .url) key=$(cat "${file%.url}.token")
    checkout=$HOME/repositories/$name
    if [ ! -e "$checkout" ]; then
        TOKEN=
        [ -z "$key" ] || TOKEN=$(printenv "$key") || { echo "The Secret has no $key, which $name needs." >&2; exit 1; }
        export TOKEN GIT_TERMINAL_PROMPT=0
        rm -rf "$checkout.new"
        # The token stays out of the address, the process list and the clone's config.
        git -c credential.helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f' \
            clone --quiet -- "$(cat "$file")" "$checkout.new"
        mv "$checkout.new" "$checkout"
        echo "Cloned $name"
    fi
    if [ -e "${file%.url}.settings" ]; then
        cp -L --remove-destination "${file%.url}.settings" "$checkout/.subsched.yaml.new"
        mv "$checkout/.subsched.yaml.new" "$checkout/subsched.yaml"
    fi
    # Bad settings in one repository leave the others running, and the board says what is wrong.
    subsched --repository "$checkout" status >/dev/null || [ $? = 2 ]
done
