FROM node:20.17-slim
WORKDIR /app
COPY web .
RUN npm ci && npm run build
EXPOSE 4173
CMD ["npx", "vite", "preview"]
