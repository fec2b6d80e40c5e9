import Foundation

/// An error whose message names the file and the cause, and can be shown as it is.
public struct EdgeAttnError: LocalizedError, Equatable {
    public let errorDescription: String?

    public init(_ message: String) {
        errorDescription = message
    }
}
