"""Decision trees, density trees and forests."""
