openapi: 3.1.0
info: { title: Shop, version: "1" }
servers: [{ url: https://shop.example }]
security: [{ login: [] }]
components:
  securitySchemes:
    login:
      type: oauth2
      flows:
        authorizationCode: { authorizationUrl: https://shop.example/in, tokenUrl: https://shop.example/token, scopes: {} }
paths:
  /orders/{id}:
    get: { operationId: getOrder, parameters: [{ name: id, in: path, schema: { type: integer } }] }
