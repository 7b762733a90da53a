"""Views that set the budget, and that review and make payments."""

from flask import Blueprint, abort, render_template, send_file
from werkzeug import Response
from wtforms import BooleanField, FloatField
from wtforms.validators import DataRequired

from geobaseline import jobs
from geobaseline.monitoring.pagination import paginate_rows
from geobaseline.payments import account, execution
from geobaseline.payments.payout_sheets import list_payout_sheets
from geobaseline.webapp.console.forms import ConsoleForm, PageForm, TextField
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("money", __name__, url_prefix="/money")


class BudgetForm(ConsoleForm):
    """The study's new budget, as an amount in its currency."""

    budget = TextField()


class PaymentReviewForm(PageForm):
    """The page of a payment plan. `by_hand` moves what a platform cannot pay to a payout sheet."""

    by_hand = BooleanField()


class PaymentForm(PaymentReviewForm):
    """The confirmation of the payment plan that was computed at the Unix time `as_of`."""

    as_of = FloatField(validators=[DataRequired("a plan's timestamp. Review the payment first")])


@blueprint.get("/")
def show_account() -> str:
    """Show the amounts paid, owed and reserved, the budget and the payout sheets."""
    study = get_current_study()
    return render_template(
        "console/money.html",
        account=account.get_account_status(study),
        sheet_paths=list_payout_sheets(study),
        job=jobs.get_latest_job(study, "pay"),
    )


@blueprint.post("/budget")
def set_budget() -> Response:
    """Change the study's budget."""
    account.set_budget(get_current_study(), BudgetForm.parse_request().budget.data)
    return redirect_with_message("The budget is changed.", ".show_account")


@blueprint.get("/pay")
def review_payment() -> str:
    """Show the payment plan, without paying anything."""
    form = PaymentReviewForm.parse_request()
    plan = execution.plan_payment(get_current_study(), by_hand=form.by_hand.data)
    page = paginate_rows([*plan.payments, *plan.waiting], form.page.data)
    return render_template("console/pay.html", plan=plan, page=page, by_hand=form.by_hand.data)


@blueprint.post("/pay")
def start_payment() -> Response:
    """Start the job that pays the reviewed plan, and nothing that has been earned since."""
    form = PaymentForm.parse_request()
    jobs.start_job(get_current_study(), "pay", as_of=form.as_of.data, by_hand=form.by_hand.data)
    return redirect_with_message("", ".show_account")


@blueprint.get("/sheets/<name>")
def download_payout_sheet(name: str) -> Response:
    """Send the payout sheet with the file name `name`."""
    paths_by_name = {path.name: path for path in list_payout_sheets(get_current_study())}
    return send_file(paths_by_name.get(name) or abort(404), as_attachment=True)
