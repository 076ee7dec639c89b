FROM python:3.12-slim

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=postgres
COPY . /source
RUN pip install --no-cache-dir "/source[${EXTRAS}]" && rm -r /source

RUN useradd --uid 1000 --create-home schlagwerk \
    && install -d -o schlagwerk -g schlagwerk /var/lib/schlagwerk /data
USER schlagwerk
ENV SCHLAGWERK_HOME=/var/lib/schlagwerk
WORKDIR /data
CMD ["schlagwerk", "--help"]
