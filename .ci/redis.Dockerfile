# Stands in for the official Redis image, with its folder and user.
FROM subsched-test-base
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-server \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o redis -g redis /data
VOLUME /data
WORKDIR /data
ENTRYPOINT ["sh", "-c", "[ $(id -u) != 0 ] || set -- setpriv --reuid redis --regid redis --clear-groups \"$@\"; exec \"$@\"", "-"]
CMD ["redis-server"]
