//! The command line that every server shares.

mod call;
mod flags;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "ledger")]
mod lanes;
mod observe;
mod signals;
mod syntax;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use clap_complete::Shell;

use self::call::CallArguments;
use self::flags::{Mode, ServerFlags};
use self::observe::ObserveFlags;
pub use self::syntax::parse_duration;
use crate::server::{Server, ServerBuilder};
use crate::transport::stdio::Pipes;

/// The time to stop after a signal that follows the end of input. SIGKILL comes two seconds later.
const HURRIED_TIME: Duration = Duration::from_millis(1500);

/// The shared command line, joined with an application's own flags and subcommands.
///
/// Reading it starts nothing, so a subcommand that needs no server pays for none.
///
/// ```no_run
/// use mcp_runtime::clap::{Arg, Command};
/// use mcp_runtime::{CommandLine, State};
///
/// #[derive(State)]
/// struct Greeting(String);
///
/// #[tokio::main]
/// async fn main() -> std::process::ExitCode {
///     let greeting = Arg::new("greeting").long("greeting").default_value("Hello");
///     let command_line = CommandLine::parse(Command::new("greeter").arg(greeting));
///     command_line
///         .run(mcp_runtime::server!(), |server, launch| {
///             let greeting = launch.matches().get_one::<String>("greeting");
///             Ok(server.state(Greeting(greeting.cloned().unwrap_or_default())))
///         })
///         .await
/// }
/// ```
#[derive(Debug)]
pub struct CommandLine {
    program: String,
    matches: ArgMatches,
}

/// Why the program was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// For one `call`, by someone at this machine's shell.
    Call,
    /// To serve the client that started it.
    Stdio,
    /// To listen, in the `http` or `sse` mode.
    Http,
}

/// What an application needs to know to build its state.
pub struct Launch<'a> {
    matches: &'a ArgMatches,
    purpose: Purpose,
    is_shared: bool,
    is_authenticated: bool,
    allows_unauthenticated: bool,
}

impl Launch<'_> {
    /// The parsed command line, with the application's own flags.
    pub fn matches(&self) -> &ArgMatches {
        self.matches
    }

    /// Why the program was started.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Whether other machines can reach the server: it listens beyond loopback, or `-allowed-hosts`
    /// or `-public-url` names another host, as for a proxy in front.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Whether HTTP requests must authenticate.
    pub fn is_authenticated(&self) -> bool {
        self.is_authenticated
    }

    /// Whether `-allow-unauthenticated` was given. An application that holds credentials should
    /// refuse to be shared with neither this nor authentication.
    pub fn allows_unauthenticated(&self) -> bool {
        self.allows_unauthenticated
    }
}

/// What the command line chose to do, prepared before the application's code runs.
enum Action {
    Call(CallArguments),
    Stdio(Pipes),
    #[cfg(feature = "http")]
    Http(http::Listening),
}

impl ServerBuilder {
    /// Reads the command line and does what it says. See [`CommandLine`] to add flags.
    pub async fn run(self) -> ExitCode {
        let command = Command::new(self.name.clone()).version(self.version.clone());
        let command_line = CommandLine::parse(command);
        command_line.run(self, |builder, _| Ok(builder)).await
    }
}

impl CommandLine {
    /// Adds the shared flags and subcommands to `application`'s. Its own top-level flags then work
    /// after any subcommand too.
    pub fn command(application: Command) -> Command {
        let program = application.get_name().to_owned();
        let mut command = application.mut_args(syntax::global);
        if command.get_after_help().is_none() {
            command = command.after_help(examples(&program));
        }
        command = ServerFlags::augment_args(command);
        #[cfg(feature = "http")]
        {
            command = http::HttpFlags::augment_args(command);
        }
        command = ObserveFlags::augment_args(command);
        let shell = Arg::new("shell")
            .required(true)
            .value_parser(clap::value_parser!(Shell));
        let completions = Command::new("completions")
            .about("Print a shell's completion script")
            .arg(shell);
        let command = command
            .next_help_heading(None)
            .args_override_self(true)
            .subcommand_precedence_over_arg(true);
        #[cfg(feature = "ledger")]
        let command = command.subcommand(lanes::command());
        syntax::switches_with_values(command)
            .subcommand(CallArguments::augment_args(Command::new("call")))
            .subcommand(completions)
    }

    /// Reads the process's arguments. A mistake, `--help`, `--version` or `completions` prints its
    /// text and ends the process.
    pub fn parse(application: Command) -> Self {
        Self::parse_from(application, std::env::args_os())
    }

    /// Like [`parse`](Self::parse), with these arguments, the first being the program.
    pub fn parse_from(
        application: Command,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Self {
        let mut command = Self::command(application);
        let program = command.get_name().to_owned();
        let arguments = syntax::double_dashes(&command, arguments.into_iter().map(Into::into));
        let matches = command
            .try_get_matches_from_mut(arguments)
            .unwrap_or_else(|error| {
                // A mistake exits with 1 like every other failure, where clap would give 2.
                let failed = error.print().is_err() || error.use_stderr();
                std::process::exit(failed.into())
            });
        let completions = matches.subcommand_matches("completions");
        if let Some(shell) =
            completions.and_then(|completions| completions.get_one::<Shell>("shell"))
        {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut command, program, &mut script);
            let printed = call::print(&String::from_utf8_lossy(&script));
            std::process::exit(printed.is_err().into());
        }
        Self { program, matches }
    }

    /// The parsed command line. Handle your own subcommands from it in place of calling
    /// [`run`](Self::run).
    pub fn matches(&self) -> &ArgMatches {
        &self.matches
    }

    /// Serves, or makes the `call`, and returns the process's exit code.
    ///
    /// `configure` completes the server once logging is set up; its error ends the program. Work
    /// that still blocks a thread after a shutdown would keep tokio from stopping, so this then
    /// ends the process itself.
    pub async fn run(
        self,
        server: ServerBuilder,
        configure: impl FnOnce(ServerBuilder, &Launch<'_>) -> anyhow::Result<ServerBuilder>,
    ) -> ExitCode {
        self.try_run(server, configure)
            .await
            .unwrap_or_else(|error| report(&error))
    }

    async fn try_run(
        &self,
        builder: ServerBuilder,
        configure: impl FnOnce(ServerBuilder, &Launch<'_>) -> anyhow::Result<ServerBuilder>,
    ) -> anyhow::Result<ExitCode> {
        let flags = ServerFlags::from_arg_matches(&self.matches)?;
        let _log = crate::telemetry::install_subscriber(Some(flags.log_level.parse()?));
        #[cfg(feature = "ledger")]
        if let Some(lanes) = self.matches.subcommand_matches("lanes") {
            return call::print(&lanes::run(lanes)?);
        }

        let (action, builder, launch) = self.prepare(flags.mode, builder)?;
        let builder = flags.apply(configure(builder, &launch)?)?;
        let server = ObserveFlags::from_arg_matches(&self.matches)?
            .apply(builder)
            .build()?;
        let code = match action {
            Action::Call(call) => call
                .run(&server, &self.program)
                .await
                .unwrap_or_else(|error| report(&error)),
            Action::Stdio(pipes) => serve(&server, || Ok(pipes.serve(&server.0)?)).await,
            #[cfg(feature = "http")]
            Action::Http(listening) => match server.0.check_can_serve_http() {
                Ok(()) => serve(&server, || listening.serve(&server)).await,
                Err(problem) => report(&anyhow::anyhow!(
                    "{problem}; give -oauth-issuer or -auth-token-file"
                )),
            },
        };
        server.0.observers.flush().await;
        if server.0.limits.calls.in_use() > 0 || server.0.tasks.are_busy() {
            std::process::exit((code != ExitCode::SUCCESS).into());
        }
        Ok(code)
    }

    fn prepare(
        &self,
        mode: Mode,
        builder: ServerBuilder,
    ) -> anyhow::Result<(Action, ServerBuilder, Launch<'_>)> {
        let local = |purpose| Launch {
            matches: &self.matches,
            purpose,
            is_shared: false,
            is_authenticated: false,
            allows_unauthenticated: false,
        };
        match (self.matches.subcommand(), mode) {
            (Some(("call", call)), _) => Ok((
                Action::Call(CallArguments::from_arg_matches(call)?),
                builder,
                local(Purpose::Call),
            )),
            (Some((other, _)), _) => {
                anyhow::bail!("the program does not handle its subcommand `{other}`")
            }
            (None, Mode::Stdio) => {
                let pipes = Pipes::claim().context("cannot use standard input and output")?;
                Ok((Action::Stdio(pipes), builder, local(Purpose::Stdio)))
            }
            #[cfg(feature = "http")]
            (None, Mode::Http | Mode::Sse) => {
                let flags = http::HttpFlags::from_arg_matches(&self.matches)?;
                let listening = flags.listening(mode == Mode::Sse)?;
                let builder = flags.authenticate(builder)?;
                let launch = Launch {
                    is_shared: listening.is_shared(),
                    is_authenticated: builder.access.authenticator.is_some(),
                    allows_unauthenticated: flags.allow_unauthenticated,
                    ..local(Purpose::Http)
                };
                Ok((Action::Http(listening), builder, launch))
            }
        }
    }
}

/// Starts a transport, and drains it when a signal comes or its client leaves.
async fn serve(server: &Server, start: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    let lifecycle = &server.0.lifecycle;
    let watched = signals::watch(lifecycle).map_err(Into::into);
    let hurried = match watched.and_then(|hurried| start().map(|()| hurried)) {
        Ok(hurried) => hurried,
        Err(error) => {
            tracing::error!("{error:#}");
            return ExitCode::FAILURE;
        }
    };
    lifecycle.draining.cancelled().await;
    let out_of_time = async {
        let _ = hurried.await;
        tokio::time::sleep(HURRIED_TIME).await;
    };
    tokio::select! {
        () = server.shutdown() => {}
        () = out_of_time => tracing::warn!("dropping the telemetry that is not yet exported"),
    }
    ExitCode::SUCCESS
}

fn report(error: &anyhow::Error) -> ExitCode {
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn examples(program: &str) -> String {
    let examples = [
        ("", "serve one client on standard input and output"),
        #[cfg(feature = "http")]
        ("-mode=http", "serve http://127.0.0.1:8012/mcp"),
        ("call", "list the tools"),
        ("call TOOL --help", "show a tool's parameters"),
        ("call TOOL KEY=VALUE", "call it"),
    ];
    let lines =
        examples.map(|(arguments, effect)| format!("  {program} {arguments:20}  # {effect}\n"));
    format!(
        "Examples:\n{}\nA flag takes one dash or two, and `=` or a space before its value.",
        lines.concat()
    )
}
