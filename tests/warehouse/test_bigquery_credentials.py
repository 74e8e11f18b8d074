"""The replacement of google-auth's supplier must not fail in silence."""

import pytest
from google.auth import aws

from headrace_resources.errors import HeadraceError
from headrace_resources.warehouse.bigquery.credentials import use_aws_credential_chain


@pytest.mark.parametrize("change", ["renamed", "unused"])
def test_a_google_auth_that_does_not_fit_is_an_error(monkeypatch, change):
    use_aws_credential_chain()
    if change == "renamed":
        monkeypatch.delattr(aws, "_DefaultAwsSecurityCredentialsSupplier")
    else:
        monkeypatch.setattr(aws.Credentials, "__init__", lambda self: None)
    with pytest.raises(HeadraceError, match="cannot be given an ECS task role"):
        use_aws_credential_chain()
