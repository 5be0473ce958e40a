const target = document.getElementById("swagger");
// Without `validatorUrl: null`, Swagger UI sends the document's address to swagger.io.
SwaggerUIBundle({ domNode: target, url: target.dataset.document, validatorUrl: null, defaultModelsExpandDepth: 0 });
