//! One sign-in at a provider: the address for the browser, and the tokens for the code that it brings back.

use http::StatusCode;
use jiff::Timestamp;
use model::{CLIENT_ID, CLIENT_SECRET, Code, Failure, Fields, Policy, SignIn, shortened};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{AccessToken, Login, OAuthClient, SignedIn};
use url::Url;

use crate::code_flow::{CodeRequest, Parameters, Tokens, pairs, reason_in, token_proof, token_request};
use crate::discovery::{Discovered, check_endpoint, post};
use crate::{Egress, OutboundRequest};

/// A sign-in that waits for its browser.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authorization {
    flow: SignIn,
    pub client: OAuthClient,
    pub request: CodeRequest,
    /// The MCP server that the tokens are for, if the flow was discovered from it.
    resource: Option<String>,
}

/// What a sign-in has got.
#[derive(Clone, Serialize, Deserialize)]
pub struct Obtained {
    /// The values of the connection's fields that it fills.
    pub fields: Fields,
    /// The client as the token endpoint took it.
    pub client: OAuthClient,
    /// Set if a field holds the access token.
    pub signed_in: Option<(SignedIn, AccessToken)>,
    /// The ids of accounts that came with the tokens.
    pub account_ids: Vec<String>,
}

impl Authorization {
    /// The flow of a manifest. It fails unless the plugin may reach the token endpoint.
    pub fn declared(policy: &Policy, flow: SignIn, client: OAuthClient, redirect_uri: &Url) -> Result<Self, Failure> {
        policy.http("POST", &flow.token_url)?;
        [&flow.authorize_url, &flow.token_url].into_iter().try_for_each(check_endpoint)?;
        Ok(Self { request: CodeRequest::new(redirect_uri.as_str(), !flow.no_pkce), flow, client, resource: None })
    }

    /// The flow of an MCP server, whose access token goes into `field`.
    pub fn discovered(found: Discovered, field: &str, client: OAuthClient, redirect_uri: &Url) -> Self {
        let Discovered { server, resource, scopes } = found;
        let mut flow = SignIn::standard(server.authorization_endpoint.clone(), server.token_endpoint.clone(), field);
        flow.scope = Some(scopes.join(" "));
        let request = CodeRequest::new(redirect_uri.as_str(), true)
            .for_issuer(&server.issuer, server.authorization_response_iss_parameter_supported);
        let mut authorization = Self { flow, client, request, resource: Some(resource) };
        // Alone, that scope would take the place of the server's default ones.
        if server.has_scope("offline_access") && !scopes.is_empty() {
            authorization.add_scopes(&["offline_access".to_owned()]);
            // An OpenID provider gives a refresh token only with this.
            authorization.flow.parameters.insert("prompt".to_owned(), "consent".to_owned());
        }
        authorization
    }

    pub fn add_scopes(&mut self, more: &[String]) {
        let mut scopes = Vec::from_iter(self.flow.scope.iter().flat_map(|scope| scope.split_whitespace()));
        for scope in more {
            if !scopes.contains(&scope.as_str()) {
                scopes.push(scope);
            }
        }
        self.flow.scope = Some(scopes.join(" "));
    }

    fn resource_parameter(&self) -> Option<(String, String)> {
        Some(("resource".to_owned(), self.resource.clone()?))
    }
}

impl Egress {
    /// The address that the browser is sent to.
    pub fn authorize_url(&self, authorization: &Authorization) -> Url {
        let Authorization { flow, client, request, .. } = authorization;
        let mut url = self.pool.rewritten(&flow.authorize_url).unwrap_or_else(|| flow.authorize_url.clone());
        let standard = request.parameters(&client.id);
        url.query_pairs_mut()
            .extend_pairs(standard.iter().map(|(name, value)| (flow.name_of(name), value)))
            .extend_pairs(flow.scope.iter().filter(|scope| !scope.is_empty()).map(|scope| ("scope", scope)))
            .extend_pairs(authorization.resource_parameter())
            .extend_pairs(&flow.parameters);
        url
    }

    /// Checks the query that the browser came back with, and trades its code for tokens.
    pub async fn redeem(
        &self,
        policy: &Policy,
        authorization: &Authorization,
        query: &str,
    ) -> anyhow::Result<Obtained> {
        let (Authorization { flow, request, resource, .. }, mut client) = (authorization, authorization.client.clone());
        let code = request.code_in(query, flow.name_of("code"))?;
        if resource.is_none() {
            policy.http("POST", &flow.token_url)?;
        }
        let mut parameters = request.exchange_parameters(&code);
        parameters.extend(authorization.resource_parameter());
        let (mut tokens, reply) = self.ask_for_tokens(policy, flow, &mut client, parameters).await?;
        if let Some(grant) = &flow.extend_grant {
            let parameters = pairs(&[("grant_type", grant), (grant, &tokens.access.value)]);
            (tokens, _) = self.ask_for_tokens(policy, flow, &mut client, parameters).await?;
        }

        let mut fields = Fields::new();
        if let Some(field) = &flow.refresh_token {
            let token = tokens.refresh.clone();
            fields.insert(field.clone(), token.ok_or_else(|| anyhow::anyhow!("the provider gave no refresh token"))?);
        }
        fields.extend(flow.access_token.clone().map(|field| (field, tokens.access.value.clone())));
        if let (Some(field), Some(secret)) = (&flow.token_proof, &client.secret) {
            fields.insert(field.clone(), token_proof(secret, &tokens.access.value));
        }
        let signed_in = flow.access_token.clone().map(|field| SignedIn {
            field,
            token_url: flow.token_url.clone(),
            client: client.clone(),
            refresh_token: tokens.refresh,
            resource: resource.clone(),
            scope: flow.scope.clone().unwrap_or_default(),
        });
        // Only a list of plain ids passes, so that a plugin cannot name the place of a token.
        let ids = flow.accounts.as_ref().and_then(|accounts| reply[accounts.ids_key.as_ref()?].as_array());
        let as_id = |id: &Value| id.as_str().map(str::to_owned).or_else(|| Some(id.as_number()?.to_string()));
        let account_ids = ids.into_iter().flatten().filter_map(as_id).collect();
        Ok(Obtained { fields, client, signed_in: signed_in.zip(Some(tokens.access)), account_ids })
    }

    /// Gives the tokens, and the object that held them.
    async fn ask_for_tokens(
        &self,
        policy: &Policy,
        flow: &SignIn,
        client: &mut OAuthClient,
        parameters: Parameters,
    ) -> Result<(Tokens, Value), Failure> {
        let (mut status, mut reply) = self.pool.json(policy, request_of(flow, client, &parameters)).await?;
        // Providers take the client's secret in the form or in a header, and few say which, so the other is tried next.
        if client.secret.is_some() && (status == StatusCode::UNAUTHORIZED || reply["error"] == "invalid_client") {
            client.uses_basic = !client.uses_basic;
            (status, reply) = self.pool.json(policy, request_of(flow, client, &parameters)).await?;
        }
        let held = flow.json_reply_key.as_ref().map_or(&reply, |key| &reply[key]);
        if let Some(tokens) = Tokens::in_reply(held, Timestamp::now()).filter(|_| status.is_success()) {
            return Ok((tokens, held.clone()));
        }
        let is_secret = |name: &String| !["grant_type", "redirect_uri", "resource"].contains(&name.as_str());
        let mut fields = Fields::from_iter(parameters.into_iter().filter(|(name, _)| is_secret(name)));
        fields.extend(client.secret.clone().map(|secret| (CLIENT_SECRET.to_owned(), secret)));
        let sent = Login { secret: fields.keys().cloned().collect(), fields, ..Login::default() };
        let reason = self.blankers.of(&sent)?.bytes(reason_in(&reply).as_bytes()).into_owned();
        let reason = String::from_utf8_lossy(&reason);
        let message = format!("The token endpoint answered {status} with no token. {}", shortened(&reason, 300));
        Err(Failure::new(Code::Upstream, message.trim_end()))
    }
}

fn request_of(flow: &SignIn, client: &OAuthClient, parameters: &Parameters) -> OutboundRequest {
    if flow.json_reply_key.is_none() && flow.names.is_empty() {
        return token_request(&flow.token_url, client, parameters.clone());
    }
    let mut all = parameters.clone();
    all.retain(|(name, _)| flow.json_reply_key.is_none() || ["code", "code_verifier"].contains(&name.as_str()));
    all.push((CLIENT_ID.to_owned(), client.id.clone()));
    all.extend(client.secret.clone().map(|secret| (CLIENT_SECRET.to_owned(), secret)));
    let renamed = all.iter().map(|(name, value)| (flow.name_of(name), value));
    if flow.json_reply_key.is_some() {
        return post(&flow.token_url, &Value::from_iter(renamed.map(|(name, value)| (name, json!(value)))));
    }
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(renamed).finish();
    let public = OAuthClient { secret: None, ..client.clone() };
    OutboundRequest { body: body.into(), ..token_request(&flow.token_url, &public, Vec::new()) }
}
