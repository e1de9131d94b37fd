# The team server. See docs/team-server.md.
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY scripts /source/scripts
COPY src /source/src
RUN pip install --no-cache-dir "/source[postgres]" \
    && rm -r /source \
    && useradd --system --uid 10001 toldonce \
    && install -d -o toldonce -m 700 /data

USER 10001
WORKDIR /data
ENV TOLDONCE_HOME=/data
VOLUME /data
EXPOSE 7412
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 7412); c.request('GET', '/health'); assert c.getresponse().status == 200"]
CMD ["toldonce", "team", "serve", "--host", "0.0.0.0"]
