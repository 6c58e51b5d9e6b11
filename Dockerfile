# Debian, not Alpine: the lock on the embedded database is a native module that is built for glibc.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
# The canvas is for the tests. npm keeps it, since the PDF reader could use it too.
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -r node_modules/@napi-rs/canvas*

FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap ca-certificates git mount python3 util-linux \
  && rm -rf /var/lib/apt/lists/*
# The code belongs to root, so that no tool can change it.
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE toolbooth.schema.json ./
COPY migrations migrations
RUN chmod +x dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/toolbooth \
  && install -d -o node -g node /workspace && install -d -o node -g node -m 700 /data && install -d /config
# Node also looks for modules in these two folders, so a command must not be able to put one there for the server to load.
RUN install -d -o root -g node -m 1770 /home/node && install -d /home/node/.node_modules /home/node/.node_libraries

ENV NODE_ENV=production HOST=0.0.0.0 PORT=8082 TOOLBOOTH_DATA_DIR=/data TOOLBOOTH_WORKSPACE=/workspace
# The server reads toolbooth.yaml from here, if one is mounted.
WORKDIR /config
USER node
VOLUME ["/data", "/workspace"]
EXPOSE 8082
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/ready`).then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["toolbooth"]
CMD ["serve"]
